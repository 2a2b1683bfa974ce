#include "preload/process/spawn.h"

#include "preload/base/arena.h"
#include "preload/base/elf_lookup.h"
#include "preload/base/modules.h"
#include "preload/base/startup.h"
#include "preload/process/raw_child.h"
#include "preload/process/streams.h"
#include "preload/store/store.h"
#include "shared/native_search.h"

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

enum { CLOSE_RANGE = 436, MOST_DESCRIPTORS_TRIED = 65536 };

/* The ledger, and the two of native_search.h. */
enum { INHERITED_COUNT = NATIVE_MAPS_FD + 1 - LEDGER_REPORTER_FD };

struct range {
    uintptr_t start, end;
};

static struct {
    char program[PATH_MAX];
    char generation[16];
    const char *arguments[5];
    char **environment;
    long inherited[INHERITED_COUNT]; /* negative for none */
    bool with_stdout, with_stderr;
    long descriptor_limit;
    struct range kept[2]; /* by the keeper, in order of address */
    uintptr_t top;
    volatile int error;
} plan;

static _Alignas(16) char stacks[2][CHILD_STACK_BYTES];

/* The children run on the program's memory, or on none at all, so they stay out of libc. */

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

/* Each of them may have another's number, so all move out of the way first. A program at its limit
 * has left no room for that, and then only the ledger is passed on. */
UNSANITIZED static void pass_descriptors(void) {
    long moved[INHERITED_COUNT];
    for (int i = 0; i < INHERITED_COUNT; i++)
        moved[i] = raw(SYS_fcntl, plan.inherited[i], F_DUPFD, NATIVE_MAPS_FD + 1);
    if (plan.inherited[0] >= 0)
        move_descriptor(plan.inherited[0], LEDGER_REPORTER_FD);
    else
        raw(SYS_close, LEDGER_REPORTER_FD, 0, 0);
    for (int i = 1; i < INHERITED_COUNT; i++)
        if (raw(SYS_dup3, moved[i], LEDGER_REPORTER_FD + i, 0) < 0)
            raw(SYS_close, LEDGER_REPORTER_FD + i, 0, 0);
    close_from(NATIVE_MAPS_FD + 1);
    if (plan.inherited[0] < 0)
        move_descriptor(raw(SYS_openat, AT_FDCWD, (long)plan.arguments[3], O_RDWR | O_NOFOLLOW),
                        LEDGER_REPORTER_FD);
}

UNSANITIZED static int become_reporter(void) {
    raw(SYS_setsid, 0, 0, 0);
    pass_descriptors();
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
    if (raw_child_start(become_reporter, stacks[1], CLONE_VM | CLONE_VFORK | SIGCHLD) < 0)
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
    return (int)raw(SYS_exit_group, 0, 0, 0); /* there is no libc left to return to */
}

/* The keeper needs this library, and the thread's block, which the kernel writes to for rseq. */
static bool plan_keeper(void) {
    const struct module *library = module_of_ours();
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
    const struct module *library = module_of_ours();
    const char *slash =
        library && realpath(library->path, resolved) ? strrchr(resolved, '/') : NULL;
    for (size_t i = 0; slash && i < COUNT_OF(near); i++)
        if (try_program(resolved, (size_t)(slash - resolved), near[i]))
            return true;
    for (const char *path = environment_value(startup_environment(), "PATH"); path && *path;
         path += *path == ':') {
        size_t length = strcspn(path, ":");
        if (*path == '/' && try_program(path, length, "gpuleak"))
            return true;
        path += length;
    }
    return false;
}

static char **append(char **end, const char *const *limit, char *const *entries,
                     bool with_options) {
    for (; entries && *entries && (const char *const *)end < limit; entries++)
        if (!is_preload_entry(*entries) && (with_options || !is_option_entry(*entries)))
            *end++ = *entries;
    return end;
}

/* The options are those that the program started with. Any other variable, such as one that a path
 * names with %q, has its present value if it has one: getenv takes the first. */
static char **reporters_environment(void) {
    static char **entries;
    static size_t capacity;
    size_t count = environment_size(environ) + environment_size(startup_environment());
    if (count >= capacity) {
        entries = arena_alloc(2 * (count + 1) * sizeof *entries);
        capacity = entries ? 2 * (count + 1) : 0;
    }
    if (entries) {
        const char *const *limit = (const char *const *)entries + capacity - 1;
        char **end = entries;
        *append(append(end, limit, environ, false), limit, startup_environment(), true) = NULL;
    }
    return entries;
}

static int run_go_between(void) {
    /* A subreaper would adopt the orphan, so for this moment the program is not one. */
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    if (is_subreaper)
        prctl(PR_SET_CHILD_SUBREAPER, 0);
    int error = raw_child_run(go_between, stacks[0]);
    if (is_subreaper)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    return error ? error : plan.error;
}

static int start_keeper(void) {
    long keeper = raw_child_start(be_keeper, stacks[0], 0);
    return keeper < 0 ? (int)-keeper : 0;
}

static int launch(void) {
    bool needs_keeper = getpid() == 1;
    if (!find_program())
        return ENOENT;
    if (plan.inherited[0] < 0 && faccessat(AT_FDCWD, ledger_path(), R_OK | W_OK, AT_EACCESS) != 0)
        return EACCES;
    plan.environment = reporters_environment();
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

    uint64_t mask = raw_signal_mask(UINT64_MAX);
    int error = needs_keeper ? start_keeper() : run_go_between();
    raw_signal_mask(mask);
    return error;
}

static bool reports_to_stdout(void) {
    for (int format = 0; format < OUTPUT_COUNT; format++) {
        const char *path = startup_options()->outputs[format];
        if (path && option_descriptor(path) == STDOUT_FILENO)
            return true;
    }
    return false;
}

/* Not in the child: a list of mappings ends with the process that opened it. */
static long open_for_search(const char *path) {
    return startup_options()->holders ? raw(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC)
                                      : -1;
}

int spawn_reporter(int ledger_fd, bool with_stderr) {
    plan.with_stdout = reports_to_stdout() && is_a_file(stream_now(STDOUT_FILENO));
    plan.with_stderr = with_stderr;
    plan.inherited[0] = ledger_fd;
    plan.inherited[NATIVE_MEMORY_FD - LEDGER_REPORTER_FD] = open_for_search("/proc/self/mem");
    plan.inherited[NATIVE_MAPS_FD - LEDGER_REPORTER_FD] = open_for_search("/proc/self/maps");
    int error = launch();
    for (int i = 0; i < INHERITED_COUNT; i++)
        raw(SYS_close, plan.inherited[i], 0, 0);
    return error;
}
