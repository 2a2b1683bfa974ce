/* A full walk of the calling thread's native stack, into an entry of the ledger. */
#pragma once

#include "preload/stacks/unwind.h"

/* A thread's working memory. It may be handed on to a later thread. */
struct native_reader;

struct native_reader *native_reader_new(int depth); /* NULL without memory */

/* For when a module has been unloaded. */
void native_reader_forget(struct native_reader *reader);

/* The most words that a walk of this depth lists. */
static inline size_t native_most_words(int depth) {
    enum { OWN_WORDS = 24 }; /* for the recorder's frames */
    return 2 * (size_t)depth + OWN_WORDS;
}

struct native_stack {
    ledger_ref ref; /* a LEDGER_NATIVE_STACK, or 0 when there is no room */
    /* The addresses of all words that the walk depended on, until the next; or a count of 0. */
    const uintptr_t *words;
    size_t word_count;
};

struct native_stack native_stack_walk(struct native_reader *reader, struct registers registers);

/* Whether the thread is running an exit handler or a static destructor. */
bool native_stack_is_in_exit(void);

/* Whether it is in the loader, as a library's constructor is. */
bool native_stack_is_in_loader(void);
