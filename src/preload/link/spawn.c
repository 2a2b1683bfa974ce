#include "preload/link/spawn.h"

#include "preload/base/arena.h"
#include "preload/base/elf_lookup.h"
#include "preload/base/modules.h"
#include "preload/record/state.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CLOSE_RANGE = 436, MOST_DESCRIPTORS_TRIED = 65536, STACK_BYTES = 16384 };

struct range {
    uintptr_t start, end;
};

static struct {
    char program[PATH_MAX];
    char generation[16];
    const char *arguments[5];
    char **environment;
    int ledger_fd;
    bool with_stdout, with_stderr;
    long descriptor_limit;
    struct range kept[2]; /* by the keeper, in order of address */
    uintptr_t top;
    volatile int error;
} plan;

static _Alignas(16) char stacks[2][STACK_BYTES];

/* The children run on the program's memory, or on none at all, so they stay out of libc. */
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

/* Returns the child's pid, or a negated error. It is not libc's clone, which before glibc 2.24
 * writes the child's ids over those of the thread whose memory it shares. */
UNSANITIZED static long start_child(int (*function)(void), void *stack, long flags) {
#if defined(__x86_64__)
    long result = SYS_clone;
    register int (*entry)(void) __asm__("r9") = function;
    __asm__ volatile("syscall; test %%rax, %%rax; jnz 1f;"
                     "call *%%r9; mov %%eax, %%edi; mov %[exit], %%eax; syscall; 1:"
                     : "+a"(result)
                     : "D"(flags), "S"((char *)stack + STACK_BYTES),
                       "r"(entry), [exit] "i"(SYS_exit)
                     : "rcx", "r11", "memory", "cc");
#else
    register long result __asm__("x0") = flags;
    register char *top __asm__("x1") = (char *)stack + STACK_BYTES;
    register long number __asm__("x8") = SYS_clone;
    register int (*entry)(void) __asm__("x9") = function;
    __asm__ volatile("svc 0; cbnz x0, 1f; blr x9; mov x8, %[exit]; svc 0; 1:"
                     : "+r"(result)
                     : "r"(top), "r"(number), "r"(entry), [exit] "i"(SYS_exit)
                     : "memory");
#endif
    return result;
}

UNSANITIZED static void close_from(long first) {
    if (raw(CLOSE_RANGE, first, UINT_MAX, 0) < 0)
        for (long fd = first; fd < plan.descriptor_limit; fd++)
            raw(SYS_close, fd, 0, 0);
}

UNSANITIZED static void move_descriptor(long from, long to) {
    if (from != to)
        raw(SYS_dup3, from, to, 0);
    raw(SYS_fcntl, to, F_SETFD, 0);
}

/* The lower descriptors must be open. */
UNSANITIZED static void silence(long fd) {
    raw(SYS_close, fd, 0, 0);
    if (raw(SYS_openat, AT_FDCWD, (long)"/dev/null", O_RDWR) < 0)
        raw(SYS_openat, AT_FDCWD, (long)"/", O_RDONLY); /* just to take the number */
}

UNSANITIZED static int become_reporter(void) {
    raw(SYS_setsid, 0, 0, 0);
    move_descriptor(plan.ledger_fd, LEDGER_REPORTER_FD);
    close_from(LEDGER_REPORTER_FD + 1);
    silence(STDIN_FILENO);
    if (!plan.with_stdout)
        silence(STDOUT_FILENO);
    if (!plan.with_stderr)
        silence(STDERR_FILENO);
    plan.error =
        (int)-raw(SYS_execve, (long)plan.program, (long)plan.arguments, (long)plan.environment);
    return 127;
}

/* Ends at once, so that init adopts the reporter. */
UNSANITIZED static int go_between(void) {
    if (start_child(become_reporter, stacks[1], CLONE_VM | CLONE_VFORK | SIGCHLD) < 0)
        plan.error = EAGAIN;
    return 0;
}

/* Where the program is init itself, an orphan would become its child. The keeper stays as the
 * reporter's parent. It must not exec, which would make it visible to wait, so it unmaps its copy
 * of the program instead. */
UNSANITIZED static int be_keeper(void) {
    go_between();
    close_from(0);
    raw(SYS_prctl, PR_SET_NAME, (long)"gpuleak-keeper", 0);
    raw(SYS_chdir, (long)"/", 0, 0);
    uintptr_t from = 0;
    for (int i = 0; i < 2; i++) {
        if (plan.kept[i].start > from)
            raw(SYS_munmap, (long)from, (long)(plan.kept[i].start - from), 0);
        from = plan.kept[i].end > from ? plan.kept[i].end : from;
    }
    if (plan.top > from)
        raw(SYS_munmap, (long)from, (long)(plan.top - from), 0);
    while (raw(SYS_wait4, -1, 0, 0) == -EINTR) {
    }
    return (int)raw(SYS_exit, 0, 0, 0); /* there is no libc left to return to */
}

/* The keeper needs this library, and the thread's block, which the kernel writes to for rseq. */
static bool plan_keeper(void) {
    const struct module *library = module_at((uintptr_t)&plan);
    if (!library)
        return false;
    uintptr_t page = (uintptr_t)getpagesize();
    uintptr_t thread = 0;
#if defined(__x86_64__)
    __asm__("mov %%fs:0, %0" : "=r"(thread));
#else
    __asm__("mrs %0, tpidr_el0" : "=r"(thread));
#endif
    const ptrdiff_t *rseq_offset = elf_find("__rseq_offset");
    uintptr_t rseq = thread + (uintptr_t)(rseq_offset ? *rseq_offset : 0);
    struct range block = {(rseq < thread ? rseq : thread) & -page,
                          ((rseq > thread ? rseq : thread) + 2 * page) & -page};
    struct range code = {library->start & -page, (library->end + page - 1) & -page};
    plan.kept[0] = block.start < code.start ? block : code;
    plan.kept[1] = block.start < code.start ? code : block;
    plan.top = getauxval(AT_RANDOM) & -page; /* on the first stack, above everything else */
    return true;
}

static bool try_program(const char *folder, size_t length, const char *rest) {
    struct stat status;
    snprintf(plan.program, sizeof plan.program, "%.*s/%s", (int)length, folder, rest);
    return stat(plan.program, &status) == 0 && S_ISREG(status.st_mode) &&
           access(plan.program, X_OK) == 0;
}

static bool find_program(void) {
    static const char *const near[] = {"gpuleak", "../bin/gpuleak", "../../bin/gpuleak"};
    static char resolved[PATH_MAX];
    const struct module *library = module_at((uintptr_t)&plan);
    const char *slash =
        library && realpath(library->path, resolved) ? strrchr(resolved, '/') : NULL;
    for (size_t i = 0; slash && i < COUNT_OF(near); i++)
        if (try_program(resolved, (size_t)(slash - resolved), near[i]))
            return true;
    for (const char *path = getenv("PATH"); path && *path; path += *path == ':') {
        size_t length = strcspn(path, ":");
        if (*path == '/' && try_program(path, length, "gpuleak"))
            return true;
        path += length;
    }
    return false;
}

static char **environment_without_preload(void) {
    static const char preload[] = "LD_PRELOAD=";
    char **from = environ;
    size_t count = 0;
    while (from && from[count])
        count++;
    char **copy = arena_alloc((count + 1) * sizeof *copy);
    for (size_t i = 0, kept = 0; copy && i < count && from[i]; i++)
        if (strncmp(from[i], preload, sizeof preload - 1) != 0)
            copy[kept++] = from[i];
    return copy;
}

static int run_go_between(void) {
    /* A subreaper would adopt the orphan, so for this moment the program is not one. */
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    if (is_subreaper)
        prctl(PR_SET_CHILD_SUBREAPER, 0);
    long child = start_child(go_between, stacks[0], CLONE_VM | CLONE_VFORK);
    if (child == -EINVAL) /* an emulator that knows only the usual kinds of clone */
        child = start_child(go_between, stacks[0], CLONE_VM | CLONE_VFORK | SIGCHLD);
    int error = child < 0 ? (int)-child : 0;
    if (child > 0)
        raw(SYS_wait4, child, 0, __WALL);
    if (is_subreaper)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    return error ? error : plan.error;
}

static int start_keeper(void) {
    long keeper = start_child(be_keeper, stacks[0], 0);
    return keeper < 0 ? (int)-keeper : 0;
}

static int launch(void) {
    bool needs_keeper = getpid() == 1;
    if (!find_program())
        return ENOENT;
    plan.environment = environment_without_preload();
    if (!plan.environment || (needs_keeper && !plan_keeper()))
        return ENOMEM;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    plan.descriptor_limit =
        limit.rlim_cur < MOST_DESCRIPTORS_TRIED ? (long)limit.rlim_cur : MOST_DESCRIPTORS_TRIED;
    atomic_store(&ledger->control.reporter_pid, 0);
    snprintf(plan.generation, sizeof plan.generation, "%u",
             atomic_fetch_add(&ledger->control.generation, 1) + 1);
    atomic_fetch_add(&ledger->control.doorbell, 1);
    futex_wake(&ledger->control.doorbell, INT_MAX);
    plan.arguments[0] = "gpuleak";
    plan.arguments[1] = "watch";
    plan.arguments[2] = plan.generation;
    plan.arguments[3] = ledger_path();
    plan.error = 0;

    uint64_t all = UINT64_MAX;
    uint64_t before = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    int error = needs_keeper ? start_keeper() : run_go_between();
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all);
    return error;
}

static bool reports_to_stdout(const struct options *options) {
    const char *const paths[] = {options->output, options->json, options->html, options->folded,
                                 options->metrics};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (paths[i] && (strcmp(paths[i], "-") == 0 || strcmp(paths[i], "/dev/stdout") == 0))
            return true;
    return false;
}

int spawn_reporter(int ledger_fd, bool with_stderr) {
    plan.ledger_fd = ledger_fd;
    plan.with_stdout = reports_to_stdout(recorder_options()) && fcntl(STDOUT_FILENO, F_GETFD) == 0;
    plan.with_stderr = with_stderr && ledger_fd != STDERR_FILENO;
    int error = launch();
    close(ledger_fd);
    return error;
}
