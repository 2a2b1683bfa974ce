/* What the walk knows of Python's types, and how it reads a block's address from an object. Nothing
 * here runs Python code: it calls only the C functions of known base classes. */
#pragma once

#include "preload/stacks/python_api.h"

enum role {
    ROLE_NONE,
    ROLE_MODULE,
    ROLE_FRAME,
    ROLE_TRACEBACK,
    ROLE_FUNCTION,
    ROLE_GENERATOR,
    ROLE_CELL,
    ROLE_LRU_CACHE,
    ROLE_COLLECTION,    /* a set or a deque */
    ROLE_RELEASE_QUEUE, /* Numba's, of what the program has let go of */
    ROLE_NUMPY,
    ROLE_MODEL,
    ROLE_OPTIMIZER,
    ROLE_COMPILED,
    ROLE_KV_CACHE, /* a transformer's keys and values */
    ROLE_INTEGER,
    ROLE_CTYPES,  /* a number, an array or a structure */
    ROLE_OPAQUE,  /* of any other native class */
    ROLE_ARRAY,   /* a library's: a path ends here, and its block is somewhere inside */
    ROLE_ADDRESS, /* a bare number, which keeps a block only as a part of an array */
    ROLE_BLOCK,
    ROLE_TENSOR,
    ROLE_PARAMETER,
};

enum { ROUTE_MOST_STEPS = 3, MOST_ROUTES = 4 };

struct route {
    uint8_t length, words[ROUTE_MOST_STEPS]; /* the pointers to follow, from the instance on */
};

/* What opaque.c has learnt of a class. */
struct route_memo {
    struct known_route {
        struct route route;
        uint32_t last_reached; /* the record of a block */
    } routes[MOST_ROUTES];
    uint32_t count, misses, skips_until;
};

struct known_type {
    const struct py_type *type;
    struct py_type *base; /* the class that gave it its role */
    enum role role;
    uint64_t (*read_address)(const struct known_type *known,
                             py_ref object); /* from ROLE_ADDRESS on */
    struct route_memo memo;
};

/* Types come and go, so each walk starts afresh. The result is good until the next call. */
void types_forget(void);
const struct known_type *type_known_as(struct py_type *type);
struct route_memo *type_route_memo(struct py_type *type);

/* The words of an object of ctypes, if they are its own; or else none. */
const uint64_t *type_ctypes_words(py_ref object, size_t *count);

/* For when torch._C has been made, before a program can change it. */
void types_know_pytorch(py_ref module);

/* A module's dict; NULL for anything else. */
py_ref py_globals(py_ref module);

/* A type's name without its module. */
const char *type_name(const struct py_type *type);

/* An attribute, and the result of a method, as the base class gives them. A new reference or NULL.
 */
py_ref type_get(const struct known_type *known, py_ref object, const char *name);
py_ref type_call(const struct known_type *known, py_ref object, const char *name);

/* The most items that a deque, a cache or a queue may have, and how many it has; 0 for no bound. */
uint32_t type_bound(py_ref container, uint32_t *length);

/* The bytes that an array of CuPy's or JAX's shows of its block; 0 for anything else. */
uint64_t type_shown_bytes(py_ref array);

/* These two take over the reference, which may be NULL. */
uint64_t take_number(py_ref number);
bool take_truth(py_ref answer);
