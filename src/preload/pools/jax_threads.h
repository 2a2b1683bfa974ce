/* With several devices, JAX allocates on worker threads, which have no Python stack. They borrow
 * that of the thread that has called the plugin. */
#pragma once

/* What the program is to get in place of the plugin's GetPjrtApi. */
void *jax_watch_calls(void *get_api);

/* For before an allocation, on any thread. */
void jax_lend_stack(void);
