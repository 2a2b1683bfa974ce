/* What the reporter cannot find out by itself: the modules, and where each thread stands. Nothing
 * here calls malloc, or is thread-safe. */
#pragma once

#include "shared/native_search.h"

void question_add_modules(struct native_question *question);

/* This thread, as it stands in the caller, which must not return before the answer. */
__attribute__((always_inline)) static inline void
question_add_this_thread(struct native_question *question) {
    struct native_registers *thread = &question->threads[question->thread_count++];
    thread->known = NATIVE_CALLEE_SAVED | UINT64_C(1) << NATIVE_SP;
#if defined(__x86_64__)
    __asm__ volatile("mov %%rbx, 24(%1); mov %%rbp, 48(%1); mov %%rsp, 56(%1);"
                     "mov %%r12, 96(%1); mov %%r13, 104(%1); mov %%r14, 112(%1);"
                     "mov %%r15, 120(%1); lea (%%rip), %0; nop"
                     : "=&a"(thread->pc)
                     : "D"(thread->values)
                     : "memory");
#else
    __asm__ volatile("stp x19, x20, [%1, 152]; stp x21, x22, [%1, 168]; stp x23, x24, [%1, 184];"
                     "stp x25, x26, [%1, 200]; stp x27, x28, [%1, 216]; stp x29, x30, [%1, 232];"
                     "mov %0, sp; str %0, [%1, 248]; adr %0, ."
                     : "=&r"(thread->pc)
                     : "r"(thread->values)
                     : "memory");
#endif
}

void question_add_other_threads(struct native_question *question);
