/* Gets at a Python extension's types as soon as it has made them. All of it runs with the GIL, and
 * none runs any Python code of the program's. */
#pragma once

#include "preload/stacks/python_api.h"

struct extension {
    const char *init_name; /* PyInit_memory */
    const char *path;      /* a part of its path */
    /* Checks its ground, and hooks what it knows. */
    void (*hook)(py_ref module);

    /* DEFINE_EXTENSION's own. */
    py_ref (*own_init)(void);
    int (*own_exec)(py_ref module);
    py_ref (*real_init)(void);
    int (*real_exec)(py_ref module);
};

#define DEFINE_EXTENSION(name, init, path_part, hook_function) \
    static py_ref name##_init(void) {                          \
        return extension_init(&(name));                        \
    }                                                          \
    static int name##_exec(py_ref module) {                    \
        return extension_exec(&(name), module);                \
    }                                                          \
    struct extension name = {init, path_part, hook_function, name##_init, name##_exec, NULL, NULL}

py_ref extension_init(struct extension *extension);
int extension_exec(struct extension *extension, py_ref module);

/* What to give the interpreter in place of the function that it found. */
void *extension_wrap(struct extension *extension, void *found);

/* A class of the module, which keeps it alive; or NULL. */
struct py_type *extension_type(py_ref module, const char *name);

/* Puts `wrapper` in place of the method of its name. It is called with the original as `self`, and
 * with the object as its first argument. */
bool extension_wrap_method(struct py_type *type, struct py_method *wrapper);
