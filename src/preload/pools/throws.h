/* Notices a C++ exception on its way through a hook, and leaves it alone. Cleanups of C would do
 * that too, but need libgcc_s. */
#pragma once

/* Calls `run`. If an exception is about to leave that, `on_throw` is called first. The frames that
 * threw are still there, with any locks that they hold. */
void run_watching_for_throw(void (*run)(void *context), void (*on_throw)(void *context),
                            void *context);
