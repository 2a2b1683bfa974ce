#include "preload/process/snapshot_signal.h"

#include "preload/base/modules.h"
#include "preload/link/requests.h"
#include "preload/record/state.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

static struct sigaction replaced;
static bool has_installed;

/* LLVM's handler, where it took the place of one of the program's own. We leave that as it is. */
static void *_Atomic usurper;

static void on_signal(int number) {
    (void)number;
    if (is_started())
        request_snapshot();
}

static void *current_handler(void) {
    struct sigaction action = {0};
    int number = recorder_options()->signal;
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
           (handler != atomic_load(&usurper) && is_llvms(handler));
}

void snapshot_signal_install(void) {
    int number = recorder_options()->signal;
    void *handler = current_handler();
    ledger->signal_number = (uint32_t)number;
    if (!number)
        return;
    ledger->signal_state = is_free_to_take(handler) ? SIGNAL_OURS : SIGNAL_TAKEN;
    if (ledger->signal_state == SIGNAL_OURS && handler != (void *)on_signal) {
        struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK};
        sigaction(number, &action, &replaced);
        has_installed = true;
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
        atomic_store(&usurper, after);
    if (after != before && is_started())
        snapshot_signal_install();
    errno = saved_errno;
}

void snapshot_signal_forget(void) {
    if (has_installed && current_handler() == (void *)on_signal)
        sigaction(recorder_options()->signal, &replaced, NULL);
    has_installed = false;
}
