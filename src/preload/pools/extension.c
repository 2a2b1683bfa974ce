#include "preload/pools/extension.h"

#include "preload/base/modules.h"

#include <string.h>

enum { EXEC_SLOT = 2 };

/* A PyModuleDef. */
struct module_definition {
    struct py_object head;
    void *up_to_slots[7];
    struct {
        int id;
        void *value;
    } * slots;
};

void *extension_wrap(struct extension *extension, void *found) {
    const struct module *module = module_at((uintptr_t)found);
    if (!module || !strstr(module->path, extension->path) || extension->real_init ||
        !python_api_find())
        return found;
    extension->real_init = found;
    return extension->own_init;
}

/* An extension either makes its module at once, or returns the steps that will. */
py_ref extension_init(struct extension *extension) {
    py_ref result = extension->real_init();
    if (result && strcmp(result->type->name, "module") == 0)
        extension->hook(result);
    if (!result || strcmp(result->type->name, "moduledef") != 0)
        return result;
    void **last_step = NULL;
    for (__auto_type slot = ((struct module_definition *)result)->slots; slot && slot->id; slot++)
        if (slot->id == EXEC_SLOT)
            last_step = &slot->value;
    if (last_step && !extension->real_exec) {
        extension->real_exec = *last_step;
        *last_step = extension->own_exec;
    }
    return result;
}

int extension_exec(struct extension *extension, py_ref module) {
    int error = extension->real_exec(module);
    void (*hook)(py_ref) = extension->hook;
    if (!error && hook) {
        extension->hook = NULL; /* a module that is imported again has the same types */
        hook(module);
    }
    return error;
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
