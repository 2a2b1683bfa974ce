/* The handler of the snapshot signal. It is installed only over the default action, or over the
 * handler that LLVM leaves behind inside a GPU runtime: a handler of the program's own wins. */
#pragma once

void snapshot_signal_install(void);

/* Bracket a call in which a runtime may start LLVM. They do not start the recorder. */
void *snapshot_signal_before_runtime(void);
void snapshot_signal_after_runtime(void *before);

/* For a forked child, which gets back the action that we replaced. */
void snapshot_signal_forget(void);
