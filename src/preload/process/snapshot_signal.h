/* The handler of the snapshot signal. It stands in for the default action from the moment that the
 * library loads, so the signal never ends a preloaded process. A handler of the program's own wins;
 * the one that LLVM leaves behind inside a GPU runtime does not. */
#pragma once

#include <signal.h>

void snapshot_signal_install(void);

/* Bracket a call in which a runtime may start LLVM. They do not start the recorder. */
void *snapshot_signal_before_runtime(void);
void snapshot_signal_after_runtime(void *before);

/* sigaction and signal, as the program sees them: our handler reads as the default action, and
 * takes its place. Programs ask before they install their own, and restore what they found. */
int snapshot_signal_sigaction(int number, const struct sigaction *action, struct sigaction *old);
sighandler_t snapshot_signal_signal(__typeof__(&signal) next, int number, sighandler_t handler);
