/* Which words of a stack can be read without a fault. Nothing here changes errno. */
#pragma once

#include "preload/base/compiler.h"

#include <stdbool.h>
#include <stdint.h>

enum { STACK_PAGE = 4096 };

bool page_is_readable(uintptr_t page);

/* Pages that are known to be mapped. Zero it, then keep it for later walks of the same thread. */
struct readable {
    uintptr_t start, end;
};

/* Moves the range so that it holds this address, if that can be read. */
bool readable_reach(struct readable *readable, uintptr_t address);

/* The known part of the stack that the thread was started with. Unlike a coroutine's, it stays
 * mapped for as long as the thread lives. */
extern THREAD_LOCAL struct readable own_stack;

static inline bool own_stack_holds(uintptr_t first, uintptr_t last) {
    return first >= own_stack.start && last < own_stack.end;
}

/* Extends it down to this stack pointer, if that is on it. */
void own_stack_reach(uintptr_t sp);
