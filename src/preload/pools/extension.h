/* Gets at a Python extension's types as soon as it has made them. All of it runs with the GIL, and
 * none runs any Python code of the program's. */
#pragma once

#include "preload/record/recorder.h"
#include "preload/stacks/python_api.h"

struct extension {
    const char *name; /* the last part of the module's: "memory" */
    const char *path; /* a part of its path */
    /* Checks its ground, and returns whether it has hooked it. If not, it changes nothing. */
    bool (*hook)(py_ref module);
    struct pool *pool; /* that the hook sees into; or NULL */

    /* DEFINE_EXTENSION's own. */
    py_ref (*own_init)(void);
    int (*own_exec)(py_ref module);
    py_ref (*real_init)(void);
    int (*real_exec)(py_ref module);
    bool is_settled; /* a module that is imported again has the same types */
};

#define DEFINE_EXTENSION(variable, module, path_part, hook_function, its_pool) \
    static struct extension variable;                                          \
    static py_ref variable##_init(void) {                                      \
        return extension_init(&(variable));                                    \
    }                                                                          \
    static int variable##_exec(py_ref made) {                                  \
        return extension_exec(&(variable), made);                              \
    }                                                                          \
    static struct extension variable = {.name = (module),                      \
                                        .path = (path_part),                   \
                                        .hook = (hook_function),               \
                                        .pool = (its_pool),                    \
                                        .own_init = variable##_init,           \
                                        .own_exec = variable##_exec}

py_ref extension_init(struct extension *extension);
int extension_exec(struct extension *extension, py_ref module);

/* The module that a symbol such as PyInit_memory makes; or NULL. */
const char *extension_made_by(const char *symbol);

/* What to give the interpreter in place of the function that it found. */
void *extension_wrap(struct extension *extension, const char *symbol, void *found);

/* A class of the module, which keeps it alive; or NULL. */
struct py_type *extension_type(py_ref module, const char *name);

bool extension_has_method(struct py_type *type, const char *name);

/* Puts `wrapper` in place of the method of its name. It is called with the original as `self`, and
 * with the object as its first argument. */
bool extension_wrap_method(struct py_type *type, struct py_method *wrapper);
