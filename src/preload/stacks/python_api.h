/* The part of CPython's C API that hooks use, which is the same in every version that we know. All
 * of it needs the GIL. */
#pragma once

#include "preload/stacks/python_layout.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

struct py_object {
    ssize_t references;
    struct py_type *type;
};

typedef struct py_object *py_ref;
typedef int py_visitor(py_ref object, void *context);

struct py_method {
    const char *name;
    py_ref (*function)(py_ref self, py_ref arguments, py_ref keywords);
    int flags;
    const char *doc;
};

/* NOLINTBEGIN(clang-analyzer-optin.performance.Padding): it is CPython's layout. */
struct py_type {
    struct py_object head;
    ssize_t size;
    const char *name;
    ssize_t basic_size, item_size;
    void (*dealloc)(py_ref);
    void *up_to_flags[14];
    unsigned long flags;
    const char *doc;
    int (*traverse)(py_ref, py_visitor *, void *);
    void *up_to_methods[5];
    struct py_method *methods;
    const struct py_member {
        const char *name;
        int type;
        ssize_t offset;
        int flags;
        const char *doc;
    } * members;
    const struct py_getter {
        const char *name;
        py_ref (*get)(py_ref, void *closure);
        void *set;
        const char *doc;
        void *closure;
    } * getters;
    struct py_type *base;
    py_ref dict;
    py_ref (*descriptor_get)(py_ref descriptor, py_ref object, py_ref type);
    void *descriptor_set;
    ssize_t dict_offset;
    void *init;
    py_ref (*alloc)(struct py_type *, ssize_t items);
    void *new_object, *free;
    int (*is_gc)(py_ref);
    py_ref bases, mro;
};
/* NOLINTEND(clang-analyzer-optin.performance.Padding) */

/* clang-format off */
#define PYTHON_FUNCTIONS(X)                                                                        \
    X(void, Py_IncRef, (py_ref))                                                                   \
    X(void, Py_DecRef, (py_ref))                                                                   \
    X(void, PyErr_Clear, (void))                                                                   \
    X(py_ref, PyObject_GetAttrString, (py_ref, const char *))                                      \
    X(int, PyObject_SetAttrString, (py_ref, const char *, py_ref))                                 \
    X(py_ref, PyObject_Call, (py_ref, py_ref, py_ref))                                             \
    X(py_ref, PyCFunction_NewEx, (struct py_method *, py_ref, py_ref))                             \
    X(py_ref, PyInstanceMethod_New, (py_ref))                                                      \
    X(void *, PyCapsule_GetPointer, (py_ref, const char *))                                        \
    X(py_ref, PyDict_GetItemString, (py_ref, const char *))                                        \
    X(py_ref, PyTuple_GetItem, (py_ref, ssize_t))                                                  \
    X(ssize_t, PyTuple_Size, (py_ref))                                                             \
    X(py_ref, PyList_New, (ssize_t))                                                               \
    X(py_ref, PyFunction_GetCode, (py_ref))                                                        \
    X(py_ref, PyFunction_GetClosure, (py_ref))                                                     \
    X(py_ref, PyFunction_GetDefaults, (py_ref))                                                    \
    X(py_ref, PyFunction_GetKwDefaults, (py_ref))                                                  \
    X(int, PyDict_Next, (py_ref, ssize_t *, py_ref *, py_ref *))                                   \
    X(ssize_t, PyList_Size, (py_ref))                                                              \
    X(ssize_t, PyDict_Size, (py_ref))                                                              \
    X(const char *, PyUnicode_AsUTF8, (py_ref))                                                    \
    X(py_ref, PyObject_GenericGetDict, (py_ref, void *))                                           \
    X(py_ref, PyObject_CallMethod, (py_ref, const char *, const char *, ...))                      \
    X(py_ref, PyObject_CallFunctionObjArgs, (py_ref, ...))                                         \
    X(int, PyObject_IsTrue, (py_ref))                                                              \
    X(py_ref, PyImport_ImportModule, (const char *))                                               \
    X(py_ref, PyImport_GetModuleDict, (void))                                                      \
    X(py_ref, PyModule_GetDict, (py_ref))                                                          \
    X(py_ref, Py_BuildValue, (const char *, ...))                                                  \
    X(void *, PyInterpreterState_Main, (void))                                                     \
    X(const char *, PyInterpreterState_ThreadHead, (void *))                                       \
    X(const char *, PyThreadState_Next, (const char *))                                            \
    X(int, Py_AddPendingCall, (int (*)(void *), void *))                                           \
    X(int, Py_IsInitialized, (void))                                                               \
    X(const char *, Py_GetVersion, (void))                                                         \
    X(int, PyGILState_Ensure, (void))                                                              \
    X(void, PyGILState_Release, (int))                                                             \
    X(void *, PyEval_SaveThread, (void))                                                           \
    X(void, PyEval_RestoreThread, (void *))                                                        \
    X(py_ref, PyNumber_Long, (py_ref))                                                             \
    X(int, PyGILState_Check, (void))                                                               \
    X(py_ref, PyNumber_Index, (py_ref))                                                            \
    X(unsigned long long, PyLong_AsUnsignedLongLongMask, (py_ref))
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator can have none. */
#define AS_PYTHON_POINTER(type, name, parameters) type(*name) parameters;
extern struct python_api { PYTHON_FUNCTIONS(AS_PYTHON_POINTER) } py;

/* Fills in `py`. Returns false, and then nothing here may be used, unless the process has a build
 * of CPython that we know. */
bool python_api_find(void);

enum py_flag {
    PY_MANAGED_DICT = 1 << 4,
    PY_HEAP_TYPE = 1 << 9,
    PY_HAS_GC = 1 << 14,
    PY_LIST = 1 << 25,
    PY_TUPLE = 1 << 26,
    PY_STRING = 1 << 28,
    PY_DICT = 1 << 29,
    PY_EXCEPTION = 1 << 30,
};

#define PY_TYPE (1UL << 31)

static inline bool py_is(py_ref object, enum py_flag flag) {
    return object && object->type->flags & flag;
}

static inline bool py_is_type(py_ref object) {
    return object && object->type->flags & PY_TYPE;
}

static inline bool py_is_code(py_ref object) {
    return object && object->type->name[0] == 'c' && !py_is(object, PY_HEAP_TYPE) &&
           strcmp(object->type->name, "code") == 0;
}

static inline bool py_is_interned(py_ref object) {
    return py_is(object, PY_STRING) &&
           ((const char *)object)[PYTHON_STRING_STATE] & PYTHON_STRING_IS_INTERNED;
}

#define PYTHON_FUNCTION(name, function) \
    { name, function, 3 /* METH_VARARGS | METH_KEYWORDS */, NULL }

/* Each of these gives NULL or 0 for what is not there, and leaves no error behind. They must not be
 * called while an error is set. The attribute is a new reference. */
py_ref py_attribute(py_ref object, const char *name);
const char *py_text(py_ref string); /* "" for what is no string */
py_ref py_module(const char *name); /* a borrowed reference to one that is imported */
uint64_t py_number(py_ref number);
uint64_t py_number_in(py_ref object, const char *attribute);
