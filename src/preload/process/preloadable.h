/* Whether a program would load this library if LD_PRELOAD named it. One that is static, setuid, or
 * linked to another libc would ignore it, complain of it, or fail to start. */
#pragma once

#include <stdbool.h>

void preloadable_prepare(void);

/* With `searches`, a bare name is looked for as execvp does. Safe after fork and vfork. */
bool is_preloadable(const char *program, bool searches);
