#include "preload/stacks/stack_pages.h"

#include <errno.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LONGEST_PROBE = 64 * STACK_PAGE, USUAL_STACK_BYTES = 8 << 20 };

THREAD_LOCAL struct readable own_stack;
static THREAD_LOCAL bool has_met_guard;

/* The action is read before SIGKILL is refused, by the kernel and by qemu alike. So this changes
 * nothing, and fails with EFAULT only for memory that cannot be read. */
bool page_is_readable(uintptr_t page) {
    int saved_errno = errno;
    bool mapped = page && syscall(SYS_rt_sigaction, SIGKILL, page, NULL, 8) < 0 && errno == EINVAL;
    errno = saved_errno;
    return mapped;
}

static uintptr_t page_of(uintptr_t address) {
    return address & -(uintptr_t)STACK_PAGE;
}

static void extend_down(struct readable *readable, uintptr_t page) {
    while (readable->start > page && page_is_readable(readable->start - STACK_PAGE))
        readable->start -= STACK_PAGE;
}

/* A thread may move between stacks, as coroutines do, so a far address starts a new range. */
COLD bool readable_reach(struct readable *readable, uintptr_t address) {
    uintptr_t page = page_of(address);
    if (page >= readable->end && page - readable->end < LONGEST_PROBE)
        while (readable->end <= page && page_is_readable(readable->end))
            readable->end += STACK_PAGE;
    if (page < readable->start && readable->start - page < LONGEST_PROBE)
        extend_down(readable, page);
    if (page >= readable->start && page < readable->end)
        return true;
    if (!page_is_readable(page))
        return false;
    *readable = (struct readable){page, page + STACK_PAGE};
    return true;
}

/* pthread_getattr_np would call malloc. But the kernel puts its random bytes above the first
 * thread's frames, libc puts any other's thread-local variables there, and both leave a gap below.
 */
COLD void own_stack_reach(uintptr_t sp) {
    if (!own_stack.end) {
        bool is_first = syscall(SYS_gettid) == getpid();
        own_stack.start = page_of(is_first ? getauxval(AT_RANDOM) : (uintptr_t)&own_stack);
        own_stack.end = own_stack.start + STACK_PAGE;
    }
    if (sp < own_stack.start && own_stack.start - sp < USUAL_STACK_BYTES && !has_met_guard) {
        extend_down(&own_stack, page_of(sp));
        has_met_guard = sp < own_stack.start;
    }
}
