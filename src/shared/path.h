/* The path from a name in the program to what it keeps, in any language: a root, and typed steps.
 * As in kinds.h, the quoted names are public. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* X(constant, name, what is written before its own name, and what after) */
#define ROOTS(X)                                                                              \
    X(GLOBAL, "global", "", "")                                                               \
    X(MODULE, "module", "", "") /* of Python, other than the main one */                      \
    X(CLASS, "class", "", "")   /* its first step is a static member */                       \
    X(LOCAL, "local", "", "")                                                                 \
    X(RECEIVER, "receiver", "", "")             /* the local `self` or `this` */              \
    X(UNNAMED_LOCAL, "unnamed-local", "<", ">") /* named by its class, where that is known */ \
    X(THREAD_LOCAL, "thread-local", "<thread-local ", ">") /* named by its class */           \
    X(EXPRESSION, "expression", "<unnamed ", ">")                                             \
    X(NATIVE, "native-code", "<", " held by native code>")                                    \
    X(CYCLE, "cycle", "", "") /* an instance of this class, which only its own cycle keeps */

#define STEPS(X)                                                                     \
    X(MEMBER, "member", ".", "")                                                     \
    X(ITEM, "item", "[*]", "") /* any of a container's */                            \
    X(KEY, "key", "['", "']")                                                        \
    X(UNTYPED, "untyped", "...", "") /* the last: bare pointers lead on from here */ \
    X(CUT, "cut", "...", "")         /* the last: there was no room for the rest */  \
    X(FRAME, "frame", " <", "()>")                                                   \
    X(CLOSURE, "closure", " <closure of ", "()>")                                    \
    X(DEFAULT_ARGUMENT, "default-argument", " <default argument of ", "()>")         \
    X(SUSPENDED, "suspended", " <suspended ", "()>")                                 \
    X(LRU_CACHE, "lru-cache", " <lru_cache>", "")                                    \
    X(COMPILED, "compiled", " <compiled>", "")                                       \
    X(TRACEBACK, "traceback", " <traceback>", "")                                    \
    X(VIEW, "view", " <view>", "")                                                   \
    X(AUTOGRAD, "autograd-graph", " <autograd graph>", "")                           \
    X(PARAMETERS, "parameters", " <parameters>", "")                                 \
    X(GRADIENTS, "gradients", " <gradients>", "")                                    \
    X(OBJECT, "object", " <", ">") /* through an instance of this class, by no name */

#define AS_ROOT(constant, ...) ROOT_##constant,
#define AS_STEP(constant, ...) STEP_##constant,

enum root { ROOTS(AS_ROOT) ROOT_COUNT };
enum step_type { STEPS(AS_STEP) STEP_COUNT };

/* In the recorder and the ledger a path is packed into one string: the root's name, and then for
 * each step a byte of 1 + its type, and its name. No name has such a byte. */
_Static_assert(STEP_COUNT < ' ', "a step's type must be a control character");

static inline bool path_starts_step(char byte) {
    return byte && (unsigned char)byte < ' ';
}

/* Adds to the last name, which in an empty path is the root's. `size` must have room. */
static inline void path_add_name(char *path, size_t size, const char *name, size_t length) {
    size_t at = strlen(path);
    for (size_t i = 0; i < length && at + 1 < size; i++)
        path[at++] = (char)(path_starts_step(name[i]) ? '?' : name[i]);
    path[at] = '\0';
}

/* Starts an empty path. A name that leaves no room for steps is shortened. */
static inline void path_start(char *path, size_t size, const char *name) {
    path_add_name(path, size - 1, name, strlen(name));
}

static inline bool path_ends_with(const char *path, enum step_type type, const char *name) {
    size_t length = strlen(path);
    size_t tail = strlen(name);
    return length > tail && path[length - tail - 1] == (char)(1 + type) &&
           strcmp(path + length - tail, name) == 0;
}

/* Returns false if there is no room. The path then ends in STEP_CUT, and takes no more. */
static inline bool path_add(char *path, size_t size, enum step_type type, const char *name) {
    size_t length = strlen(path);
    if (path_ends_with(path, STEP_CUT, ""))
        return false;
    bool fits = length + strlen(name) + 2 < size;
    path[length] = (char)(1 + (fits ? type : STEP_CUT));
    path[length + 1] = '\0';
    path_add_name(path, size, name, fits ? strlen(name) : 0);
    return fits;
}
