#include "preload/process/snapshot_signal.h"

#include "preload/base/libc.h"
#include "preload/base/modules.h"
#include "preload/base/startup.h"
#include "preload/store/requests.h"
#include "preload/store/store.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

/* LLVM's handler, where it took the place of one of the program's own. We leave that as it is. */
static void *_Atomic llvm_over_program;

static void on_signal(int number) {
    (void)number;
    if (recorder_is_started())
        request_snapshot();
}

static const struct sigaction our_action = {.sa_handler = on_signal,
                                            .sa_flags = SA_RESTART | SA_ONSTACK};

UNSANITIZED static bool is_snapshot_signal(int number) {
    return number && number == startup_options()->signal;
}

UNSANITIZED int snapshot_signal_sigaction(int number, const struct sigaction *action,
                                          struct sigaction *old) {
    if (!is_snapshot_signal(number))
        return NEXT(sigaction)(number, action, old);
    int result = NEXT(sigaction)(
        number, action && action->sa_handler == SIG_DFL ? &our_action : action, old);
    if (result == 0 && old && old->sa_handler == on_signal)
        *old = (struct sigaction){.sa_handler = SIG_DFL};
    return result;
}

UNSANITIZED sighandler_t snapshot_signal_signal(__typeof__(&signal) next, int number,
                                                sighandler_t handler) {
    struct sigaction old = {.sa_handler = SIG_ERR};
    if (is_snapshot_signal(number) && handler == SIG_DFL)
        NEXT(sigaction)(number, &our_action, &old);
    else
        old.sa_handler = next(number, handler);
    return old.sa_handler == on_signal ? SIG_DFL : old.sa_handler;
}

static void *current_handler(void) {
    struct sigaction action = {0};
    int number = startup_options()->signal;
    if (number)
        sigaction(number, NULL, &action);
    return (void *)action.sa_handler;
}

static bool is_llvms(void *handler) {
    static const char *const hosts[] = {"libLLVM",         "libclang",        "libpocl",
                                        "libcommon_clang", "libopencl-clang", "libintelocl"};
    const struct module *module = module_at((uintptr_t)handler);
    for (size_t i = 0; module && i < COUNT_OF(hosts); i++)
        if (strncmp(module_name(module->path), hosts[i], strlen(hosts[i])) == 0)
            return true;
    return false;
}

static bool is_free_to_take(void *handler) {
    return handler == (void *)SIG_DFL || handler == (void *)on_signal ||
           (handler != atomic_load(&llvm_over_program) && is_llvms(handler));
}

void snapshot_signal_install(void) {
    int number = startup_options()->signal;
    bool is_ours = number && is_free_to_take(current_handler());
    if (is_ours)
        sigaction(number, &our_action, NULL);
    if (number && recorder_is_started()) {
        ledger->signal_number = (uint32_t)number;
        ledger->signal_state = is_ours ? SIGNAL_OURS : SIGNAL_TAKEN;
    }
}

void *snapshot_signal_before_runtime(void) {
    int saved_errno = errno;
    void *handler = current_handler();
    errno = saved_errno;
    return handler;
}

void snapshot_signal_after_runtime(void *before) {
    int saved_errno = errno;
    void *after = current_handler();
    if (after != before && is_llvms(after) && !is_free_to_take(before))
        atomic_store(&llvm_over_program, after);
    if (after != before)
        snapshot_signal_install();
    errno = saved_errno;
}
