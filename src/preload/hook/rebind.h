/* A library that is loaded with RTLD_DEEPBIND is bound to its own dependencies, and not to us. This
 * leads its GPU calls and its dlsym through the wrappers, to the very functions that the loader
 * chose. Every other symbol of it stays as it is. */
#pragma once

#include <stddef.h>

/* For the modules from this index on. Not for use inside modules_walk. */
void rebind_modules(size_t first);
