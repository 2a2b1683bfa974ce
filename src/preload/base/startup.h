/* What the process was started with. It is copied as the library loads, because the program may
 * change its directory, clear its environment or write over its arguments before it uses a GPU. */
#pragma once

#include "shared/options.h"

/* Lists the variables that a parent's gpuleak added to this process's environment, with commas.
 * They are taken out again, so the program sees the environment that it was given. */
#define STARTUP_ADDED OPTION_PREFIX "ADDED"

void startup_note(void);

/* Before startup_note, all of these are zero or empty. */
const struct options *startup_options(void);
char *const *startup_environment(void);
const char *startup_directory(void);

/* The arguments, each followed by a NUL. */
const char *startup_command(size_t *size);

/* Returns `path`, or, if that is relative, a copy in `buffer` that starts from the directory. */
const char *startup_absolute(const char *path, char *buffer, size_t size);

bool is_option_entry(const char *entry);  /* GPULEAK_...=... */
bool is_preload_entry(const char *entry); /* LD_PRELOAD=... */
size_t environment_size(char *const *environment);
