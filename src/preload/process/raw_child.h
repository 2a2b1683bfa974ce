/* Children that share the program's memory, and that it never hears of. They have no thread of
 * libc's, and a table of descriptors of their own. */
#pragma once

#include "preload/base/compiler.h"

#include <stdint.h>

enum { CHILD_STACK_BYTES = 32768 };

/* A system call that touches neither errno nor libc. Returns a negated error. */
UNSANITIZED static inline long raw(long number, long a, long b, long c) {
#if defined(__x86_64__)
    register long d __asm__("r10") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(d)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = 0;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#endif
}

/* Runs `function` on `stack` with these flags of clone. Returns the pid, or a negated error. */
long raw_child_start(int (*function)(void), void *stack, long flags);

/* Runs `function` in a child while this thread waits, and reaps it. Returns 0 or an errno. */
int raw_child_run(int (*function)(void), void *stack);

/* Sets this thread's signal mask, libc's own signals too, and returns the old one. No handler of
 * the program's may run in a child, so block all of them first. */
uint64_t raw_signal_mask(uint64_t mask);
