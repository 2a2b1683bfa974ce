/* Stands in front of the calls that set a signal's action: see process/snapshot_signal.h. */
#include "preload/base/compiler.h"
#include "preload/base/libc.h"
#include "preload/process/snapshot_signal.h"

EXPORTED UNSANITIZED int sigaction(int number, const struct sigaction *action,
                                   struct sigaction *old) {
    return snapshot_signal_sigaction(number, action, old);
}

EXPORTED UNSANITIZED sighandler_t signal(int number, sighandler_t handler) {
    return snapshot_signal_signal(NEXT(signal), number, handler);
}

/* What `signal` is in a program that is built as strict ISO C. */
EXPORTED UNSANITIZED sighandler_t __sysv_signal(int number, sighandler_t handler) {
    return snapshot_signal_signal(NEXT(__sysv_signal), number, handler);
}
