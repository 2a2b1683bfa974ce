#include "preload/pools/extension.h"

#include "preload/base/arena.h"
#include "preload/base/modules.h"

#include <string.h>

/* Py_mod_exec. From 3.15, it has the second number in all but the older stable ABIs. */
enum { EXEC_SLOT = 2, NEW_EXEC_SLOT = 85 };

/* A PyModuleDef. */
struct module_definition {
    struct py_object head;
    void *up_to_slots[7];
    struct module_slot {
        int id;
        void *value;
    } * slots;
};

static const char init_prefix[] = "PyInit_";
static const char export_prefix[] = "PyModExport_";

const char *extension_made_by(const char *symbol) {
    if (strncmp(symbol, init_prefix, strlen(init_prefix)) == 0)
        return symbol + strlen(init_prefix);
    return strncmp(symbol, export_prefix, strlen(export_prefix)) == 0
               ? symbol + strlen(export_prefix)
               : NULL;
}

/* `module` is NULL if there is no way to get at it. */
static void settle(struct extension *extension, py_ref module) {
    if (extension->is_settled)
        return;
    extension->is_settled = true;
    bool has_taken = module && extension->hook(module);
    if (extension->pool)
        record_pool_hook(extension->pool, has_taken);
}

void *extension_wrap(struct extension *extension, const char *symbol, void *found) {
    const struct module *module = module_at((uintptr_t)found);
    if (strcmp(extension_made_by(symbol), extension->name) != 0 || !module ||
        !strstr(module->path, extension->path) || extension->real_init)
        return found;
    /* The slots that PyModExport gives are the module's identity, and cannot be replaced. */
    if (strncmp(symbol, init_prefix, strlen(init_prefix)) != 0 || !python_api_find()) {
        settle(extension, NULL);
        return found;
    }
    extension->real_init = found;
    return extension->own_init;
}

/* In a copy of the steps, since they may be constants. */
static void wrap_last_step(struct extension *extension, struct module_definition *definition) {
    size_t count = 0;
    size_t last = SIZE_MAX;
    for (; definition->slots && definition->slots[count].id; count++)
        if (definition->slots[count].id == EXEC_SLOT ||
            definition->slots[count].id == NEW_EXEC_SLOT)
            last = count;
    struct module_slot *copy = last < count ? arena_alloc((count + 1) * sizeof *copy) : NULL;
    if (!copy) {
        settle(extension, NULL);
        return;
    }
    memcpy(copy, definition->slots, count * sizeof *copy);
    extension->real_exec = copy[last].value;
    copy[last].value = extension->own_exec;
    definition->slots = copy;
}

/* An extension either makes its module at once, or returns the steps that will. */
py_ref extension_init(struct extension *extension) {
    py_ref result = extension->real_init();
    if (result && strcmp(result->type->name, "moduledef") != 0)
        settle(extension, result);
    else if (result && !extension->real_exec)
        wrap_last_step(extension, (struct module_definition *)result);
    return result;
}

int extension_exec(struct extension *extension, py_ref module) {
    int error = extension->real_exec(module);
    if (!error)
        settle(extension, module);
    return error;
}

bool extension_has_method(struct py_type *type, const char *name) {
    py_ref method = type ? py_attribute(&type->head, name) : NULL;
    py.Py_DecRef(method);
    return method;
}

struct py_type *extension_type(py_ref module, const char *name) {
    py_ref type = py_attribute(module, name);
    bool is_type = py_is_type(type);
    py.Py_DecRef(type);
    return is_type ? (struct py_type *)type : NULL;
}

bool extension_wrap_method(struct py_type *type, struct py_method *wrapper) {
    py_ref original = py_attribute(&type->head, wrapper->name);
    py_ref function = original ? py.PyCFunction_NewEx(wrapper, original, NULL) : NULL;
    py_ref method = function ? py.PyInstanceMethod_New(function) : NULL;
    bool is_set = method && py.PyObject_SetAttrString(&type->head, wrapper->name, method) == 0;
    py.Py_DecRef(method);
    py.Py_DecRef(function);
    py.Py_DecRef(original);
    py.PyErr_Clear();
    return is_set;
}
