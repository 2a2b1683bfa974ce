#include "preload/holders/labels.h"

#include "preload/holders/code_names.h"
#include "preload/holders/locals.h"
#include "preload/holders/types.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_NAMED_KEYS = 12, /* the keys of a larger dict are data */
    MOST_NAMED_ATTRIBUTES = 4096,
    MOST_PARTS_OF_ARRAY = 16, /* in one list: PyOpenCL waits for the events beyond 12 */
    LONGEST_NAME = 48,
    OBJECT_MEMBER = 6, /* T_OBJECT */
    OBJECT_SLOT = 16,  /* T_OBJECT_EX */
};

static void append(struct label *label, enum step_type step, const char *name) {
    /* The links of a chain, such as .next.next.next, are folded too. */
    if ((step == STEP_MEMBER || step == STEP_OBJECT) && path_ends_with(label->path, step, name)) {
        label->is_folded = true;
        label->cause = label->cause == CAUSE_VARIABLE ? CAUSE_CONTAINER : label->cause;
    } else if (!path_add(label->path, sizeof label->path, step, name)) {
        label->is_closed = true;
    }
}

static void set_cause(struct label *label, enum cause cause) {
    if (label->cause == CAUSE_VARIABLE || label->cause == CAUSE_DICT ||
        (label->cause == CAUSE_CONTAINER && cause != CAUSE_DICT))
        label->cause = cause;
}

void label_mark(struct label *label, enum step_type step, const char *name, enum cause cause) {
    append(label, step, name);
    set_cause(label, cause);
}

static void fold(struct label *label, enum cause cause) {
    if (!path_ends_with(label->path, STEP_ITEM, (const char[]){1 + STEP_ITEM, 0}))
        append(label, STEP_ITEM, "");
    label->is_folded = true;
    set_cause(label, cause);
}

void label_as_part_of_model(struct label *label, enum step_type step, enum cause cause) {
    if (label->model_length) {
        label_cut(label, label->model_length);
        label->is_folded = label->model_is_folded;
        label->contents = label->is_folded ? CONTENTS_MODELS : CONTENTS_UNKNOWN;
    }
    append(label, step, "");
    /* Many models are a pile like any other. One that is being built is held by the interpreter. */
    if (!label->is_folded || label->cause == CAUSE_NATIVE || label->cause == CAUSE_EXPRESSION)
        label->cause = label->cause == CAUSE_GARBAGE ? CAUSE_GARBAGE : cause;
}

/* The text, if it is a name that the program's code has; or NULL. */
static const char *as_name(const char *text) {
    size_t length = strnlen(text, LONGEST_NAME + 1);
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)text[i]) && text[i] != '_' && (unsigned char)text[i] < 0x80)
            return NULL;
    return length && length <= LONGEST_NAME && !isdigit((unsigned char)*text) && code_has_name(text)
               ? text
               : NULL;
}

static const char *class_name(const struct py_type *type) {
    while (type->flags & PY_HEAP_TYPE && !as_name(type_name(type)))
        type = type->base;
    return type_name(type);
}

/* A module that was found by its name has it from its file, which stacks show too. */
static bool is_name_of_code(const char *module) {
    py_ref globals = py_globals(py_module(module));
    const char *file = py_text(globals ? py.PyDict_GetItemString(globals, "__file__") : NULL);
    char part[LONGEST_NAME + 1];
    for (const char *at = module; *at && !code_has_name(module); at += *at == '.') {
        size_t length = strcspn(at, ".");
        snprintf(part, sizeof part, "%.*s", (int)length, at);
        if (!strstr(file, part) && !code_has_name(part))
            return false;
        at += length;
    }
    return true;
}

static struct label label_of_module(const char *module) {
    if (is_name_of_code(module))
        return label_start(ROOT_MODULE, module, CAUSE_VARIABLE);
    struct label label = label_start(ROOT_MODULE, "sys", CAUSE_VARIABLE);
    append(&label, STEP_MEMBER, "modules");
    append(&label, STEP_ITEM, "");
    return label;
}

struct label label_of_global(const char *module, const char *name) {
    bool is_output = !*module && (strcmp(name, "Out") == 0 || strcmp(name, "_oh") == 0);
    bool is_result = !*module && name[0] == '_' && isdigit((unsigned char)name[1]) &&
                     !name[1 + strspn(name + 1, "0123456789")];
    if (is_output || is_result) {
        struct label label = label_start(ROOT_GLOBAL, "Out", CAUSE_NOTEBOOK);
        if (is_result)
            fold(&label, CAUSE_NOTEBOOK);
        return label;
    }
    const char *shown = as_name(name) ? name : "globals()";
    struct label label =
        *module ? label_of_module(module) : label_start(ROOT_GLOBAL, shown, CAUSE_VARIABLE);
    if (*module)
        append(&label, STEP_MEMBER, shown);
    if (!as_name(name))
        fold(&label, CAUSE_DICT);
    if (strncmp(module, "torch._dynamo", strlen("torch._dynamo")) == 0 ||
        strncmp(module, "torch._inductor", strlen("torch._inductor")) == 0 ||
        strncmp(module, "jax._src", strlen("jax._src")) == 0)
        label.cause = CAUSE_COMPILE_CACHE;
    return label;
}

struct label label_of_local(const char *function, const char *name) {
    struct label label =
        label_start(strcmp(name, "self") == 0 ? ROOT_RECEIVER : ROOT_LOCAL, name, CAUSE_VARIABLE);
    strncpy(label.detail, function, sizeof label.detail - 1);
    return label;
}

struct label label_of_orphan(py_ref object, enum cause cause) {
    const char *name = class_name(object->type);
    if (cause == CAUSE_GARBAGE)
        return label_start(ROOT_CYCLE, name, cause);
    /* We cannot read the interpreter's stack of values, and native code rarely keeps a bare list.
     */
    if (py_is(object, PY_LIST | PY_DICT) && !py_is(object, PY_HEAP_TYPE))
        return label_start(ROOT_EXPRESSION, name, CAUSE_EXPRESSION);
    return label_start(ROOT_NATIVE, name, cause);
}

/* A dict's values mostly come in order, so each search goes on from where the last one ended. */
static py_ref key_of(py_ref dict, py_ref wanted, ssize_t most_keys) {
    static py_ref last_dict;
    static ssize_t at;
    py_ref key = NULL;
    py_ref value = NULL;
    at = dict == last_dict && py.PyDict_Size(dict) > MOST_NAMED_KEYS ? at : 0;
    last_dict = dict;
    for (int lap = 0; lap < 2 && py.PyDict_Size(dict) <= most_keys; lap++, at = 0)
        while (py.PyDict_Next(dict, &at, &key, &value))
            if (value == wanted)
                return key;
    return NULL;
}

/* `name` is NULL for one that may not be shown. */
static void add_attribute(struct label *label, const char *name) {
    if (!name) {
        fold(label, CAUSE_DICT);
        return;
    }
    if (strstr(name, "_hooks"))
        set_cause(label, CAUSE_HOOK);
    label->is_in_buffers |= label->model_length && strcmp(name, "_buffers") == 0;
    /* PyTorch keeps a model's layers here, and shows them as attributes. */
    if (strcmp(name, "_modules") == 0 && label->model_length)
        label->has_attributes = true;
    else
        append(label, STEP_MEMBER, name);
}

static void follow_attribute(struct label *label, py_ref key) {
    add_attribute(label, as_name(py_text(key)));
}

/* A key that was read from outside may be a word that some library's code has too, but is seldom
 * interned. */
static void follow_key(struct label *label, py_ref dict, py_ref child) {
    py_ref found = key_of(dict, child, MOST_NAMED_KEYS);
    const char *key = py_is_interned(found) ? as_name(py_text(found)) : NULL;
    if (key)
        append(label, STEP_KEY, key);
    else
        fold(label, CAUSE_DICT);
}

static bool follow_member(struct label *label, py_ref parent, py_ref child) {
    for (const struct py_type *type = parent->type; type; type = type->base)
        for (const struct py_member *member = type->members; member && member->name; member++)
            if ((member->type == OBJECT_MEMBER || member->type == OBJECT_SLOT) &&
                *(py_ref *)((char *)parent + member->offset) == child) {
                label->has_attributes = strcmp(member->name, "__dict__") == 0;
                if (!label->has_attributes)
                    add_attribute(label, type->flags & PY_HEAP_TYPE ? as_name(member->name)
                                                                    : member->name);
                return true;
            }
    return false;
}

/* From 3.11 an instance holds its attributes' values itself, and has no dict until one is asked
 * for. */
static bool follow_dict(struct label *label, py_ref parent, py_ref child) {
    if (py_is_type(parent))
        return label->has_attributes = ((struct py_type *)parent)->dict == child;
    if (!parent->type->dict_offset && !py_is(parent, PY_MANAGED_DICT))
        return false;
    py_ref dict = py.PyObject_GenericGetDict(parent, NULL);
    py.PyErr_Clear();
    py_ref key = dict && dict != child ? key_of(dict, child, MOST_NAMED_ATTRIBUTES) : NULL;
    label->has_attributes = dict == child;
    if (key)
        follow_attribute(label, key);
    py.Py_DecRef(dict);
    return key || dict == child;
}

static void mark_with_name(struct label *label, enum step_type step, py_ref object,
                           enum cause cause) {
    py_ref name = py_attribute(object, "__name__");
    append(label, step, code_has_name(py_text(name)) ? py_text(name) : "*");
    set_cause(label, cause);
    py.Py_DecRef(name);
}

static bool follow_function(struct label *label, py_ref function, py_ref child) {
    if (child == py.PyFunction_GetClosure(function))
        mark_with_name(label, STEP_CLOSURE, function, CAUSE_CLOSURE);
    else if (child == py.PyFunction_GetDefaults(function) ||
             child == py.PyFunction_GetKwDefaults(function))
        mark_with_name(label, STEP_DEFAULT_ARGUMENT, function, CAUSE_DEFAULT_ARGUMENT);
    else
        return false;
    label->is_transparent = py_is(child, PY_TUPLE);
    return true;
}

struct local_search {
    struct label *label;
    py_ref wanted;
};

static void follow_local(const char *function, const char *name, py_ref value, void *context) {
    struct local_search *search = context;
    if (value == search->wanted) {
        append(search->label, STEP_FRAME, function);
        append(search->label, STEP_MEMBER, name);
        search->wanted = NULL;
    }
}

/* Returns whether the role of the parent or of the child says all that there is to say. */
static bool follow_role(struct label *label, py_ref parent, py_ref child) {
    enum role role = type_known_as(parent->type)->role;
    label->is_in_array |= role == ROLE_ARRAY;
    /* Any number of bounded containers have no bound. But each device has just one queue. */
    if (((role == ROLE_LRU_CACHE || role == ROLE_COLLECTION) && !label->is_folded) ||
        role == ROLE_RELEASE_QUEUE) {
        uint32_t length = 0;
        label->bound = type_bound(parent, &length);
        label->length = length;
    }
    label->is_closed |= role >= ROLE_ARRAY || role == ROLE_LRU_CACHE || role == ROLE_COMPILED ||
                        role == ROLE_RELEASE_QUEUE;
    if (role == ROLE_MODEL && !label->model_length) {
        label->model_length = (uint8_t)strlen(label->path);
        label->model_is_folded = label->is_folded;
    }
    if (role == ROLE_OPTIMIZER && label->is_folded)
        label->contents = CONTENTS_OPTIMIZERS;
    if (role == ROLE_KV_CACHE && label->is_folded)
        label->contents = CONTENTS_KV_CACHES;
    if (role == ROLE_OPTIMIZER && !label->is_folded)
        set_cause(label, CAUSE_OPTIMIZER);
    if (role == ROLE_LRU_CACHE)
        label_mark(label, STEP_LRU_CACHE, "", CAUSE_LRU_CACHE);
    else if (role == ROLE_COMPILED)
        label_mark(label, STEP_COMPILED, "", CAUSE_COMPILE_CACHE);
    else if (role == ROLE_FRAME)
        locals_of_frame(parent, follow_local, &(struct local_search){label, child});
    else if (role == ROLE_GENERATOR)
        mark_with_name(label, STEP_SUSPENDED, parent, CAUSE_CONTAINER);
    else if (role == ROLE_FUNCTION)
        return follow_function(label, parent, child);
    else if (role != ROLE_TRACEBACK && type_known_as(child->type)->role == ROLE_TRACEBACK &&
             py_is(parent, PY_EXCEPTION))
        label_mark(label, STEP_TRACEBACK, "", CAUSE_EXCEPTION);
    else if (role == ROLE_TRACEBACK)
        set_cause(label, CAUSE_EXCEPTION);
    else
        return role == ROLE_CELL || label->is_closed;
    return true;
}

void label_follow(struct label *label, py_ref parent, py_ref child) {
    bool has_attributes = label->has_attributes;
    bool is_transparent = label->is_transparent;
    label->has_attributes = label->is_transparent = false;
    if (label->is_in_array && py_is(parent, PY_LIST))
        label->is_in_array = py.PyList_Size(parent) <= MOST_PARTS_OF_ARRAY;
    if (label->is_closed || is_transparent || follow_role(label, parent, child))
        return;
    bool is_dict = py_is(parent, PY_DICT);
    enum role role = type_known_as(parent->type)->role;
    bool is_collection =
        py_is(parent, PY_LIST | PY_TUPLE) || role == ROLE_COLLECTION || role == ROLE_NUMPY;
    if (is_dict && has_attributes)
        follow_attribute(label, key_of(parent, child, MOST_NAMED_ATTRIBUTES));
    else if (is_dict)
        follow_key(label, parent, child);
    else if (is_collection)
        fold(label, CAUSE_CONTAINER);
    else if (!follow_member(label, parent, child) && !follow_dict(label, parent, child))
        append(label, STEP_OBJECT, class_name(parent->type));
}
