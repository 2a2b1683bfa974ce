#include "preload/holders/collector.h"

#include "preload/holders/types.h"
#include "preload/record/holders.h"
#include "preload/stacks/python.h"
#include "preload/stacks/python_layout.h"

#include <limits.h>
#include <string.h>

struct links {
    uintptr_t next, previous;
};

struct generation {
    struct links head;
    int threshold, count;
};

_Static_assert(sizeof(struct links) == PYTHON_GC_HEAD_SIZE &&
                   sizeof(struct generation) == PYTHON_GC_GENERATION_SIZE &&
                   offsetof(struct generation, count) == PYTHON_GC_GENERATION_COUNT,
               "gc_generation");

static struct generation *generations; /* the youngest first */

static struct links *follow(uintptr_t link) {
    return (struct links *)(link & ~(uintptr_t)PYTHON_GC_LINK_FLAGS);
}

/* The newest object is the last of the youngest generation, whose list is a ring. */
bool collector_find(void) {
    py_ref newest = py.PyList_New(0);
    if (!newest)
        return false;
    generations = (struct generation *)follow(((struct links *)newest - 1)->next);
    py.Py_DecRef(newest);
    for (int i = 0; generations && i < PYTHON_GC_GENERATIONS; i++)
        if (follow(follow(generations[i].head.next)->previous) != &generations[i].head)
            generations = NULL;
    return generations;
}

typedef py_ref fast_function(py_ref self, const py_ref *arguments, ssize_t count, py_ref names);
enum { FAST_WITH_KEYWORDS = 0x82 };

static fast_function *real_collect;

static py_ref collect(py_ref self, const py_ref *arguments, ssize_t count, py_ref names) {
    holders_count_collection(1);
    py_ref result = real_collect(self, arguments, count, names);
    holders_count_collection(-1);
    return result;
}

/* The function is given another definition, since the program may have it under any name. */
void collector_watch_calls(void) {
    static struct py_method watched;
    py_ref globals = real_collect ? NULL : py_globals(py_module("gc"));
    py_ref function = globals ? py.PyDict_GetItemString(globals, "collect") : NULL;
    if (!function || strcmp(function->type->name, "builtin_function_or_method") != 0)
        return;
    struct py_method **definition = (struct py_method **)(function + 1);
    watched = **definition;
    if (watched.flags != FAST_WITH_KEYWORDS || strcmp(watched.name, "collect") != 0 ||
        !python_is_at((uintptr_t)watched.function))
        return;
    real_collect = (void *)watched.function;
    watched.function = (void *)collect;
    *definition = &watched;
}

int collector_pause(void) {
    int count = generations->count;
    generations->count = INT_MIN / 2;
    return count;
}

void collector_resume(int paused) {
    /* Unless another thread has collected, while a library had let go of the GIL. */
    if (generations->count < 0)
        generations->count = paused;
}

void collector_visit(void (*visit)(py_ref object, void *context), void *context,
                     struct deadline *deadline) {
    for (int i = PYTHON_GC_GENERATIONS; i-- > 0;) {
        const struct links *head = &generations[i].head;
        for (struct links *at = follow(head->next); at != head && !deadline_has_passed(deadline);
             at = follow(at->next))
            visit((py_ref)(at + 1), context);
    }
}

void collector_visit_newest(void (*visit)(py_ref object, void *context), void *context,
                            size_t count) {
    for (int i = 0; i < PYTHON_GC_GENERATIONS; i++) {
        const struct links *head = &generations[i].head;
        for (struct links *at = follow(head->previous); at != head && count;
             at = follow(at->previous), count--)
            visit((py_ref)(at + 1), context);
    }
}
