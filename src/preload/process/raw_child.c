#include "preload/process/raw_child.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Not libc's clone, which before glibc 2.24 writes the child's ids over those of the thread whose
 * memory it shares. The child ends as a process and not as a thread: for the latter qemu takes a
 * lock, which one of the program's threads may have held when the child was made. */
OPAQUE UNSANITIZED long raw_child_start(int (*function)(void), void *stack, long flags) {
#if defined(__x86_64__)
    long result = SYS_clone;
    register int (*entry)(void) __asm__("r9") = function;
    __asm__ volatile("syscall; test %%rax, %%rax; jnz 1f;"
                     "call *%%r9; mov %%eax, %%edi; mov %[exit], %%eax; syscall; 1:"
                     : "+a"(result)
                     : "D"(flags), "S"((char *)stack + CHILD_STACK_BYTES),
                       "r"(entry), [exit] "i"(SYS_exit_group)
                     : "rcx", "r11", "memory", "cc");
#else
    register long result __asm__("x0") = flags;
    register char *top __asm__("x1") = (char *)stack + CHILD_STACK_BYTES;
    register long number __asm__("x8") = SYS_clone;
    register int (*entry)(void) __asm__("x9") = function;
    __asm__ volatile("svc 0; cbnz x0, 1f; blr x9; mov x8, %[exit]; svc 0; 1:"
                     : "+r"(result)
                     : "r"(top), "r"(number), "r"(entry), [exit] "i"(SYS_exit_group)
                     : "memory");
#endif
    return result;
}

int raw_child_run(int (*function)(void), void *stack) {
    long child = raw_child_start(function, stack, CLONE_VM | CLONE_VFORK);
    if (child == -EINVAL) /* an emulator that knows only the usual kinds of clone */
        child = raw_child_start(function, stack, CLONE_VM | CLONE_VFORK | SIGCHLD);
    if (child < 0)
        return (int)-child;
    raw(SYS_wait4, child, 0, __WALL);
    return 0;
}

uint64_t raw_signal_mask(uint64_t mask) {
    uint64_t before = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof mask);
    return before;
}
