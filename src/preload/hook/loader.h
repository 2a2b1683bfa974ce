/* The real dynamic loader, behind our dlsym and dlclose. */
#pragma once

/* libc's own dlsym. */
void *loader_libc_dlsym(void);

/* The next global definition after the recorder's, or NULL. It clears dlerror. */
void *loader_next_global(const char *name);
