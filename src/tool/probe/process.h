/* What /proc says of another process. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Returns false unless `text` is a whole positive number. */
bool process_parse_id(const char *text, pid_t *pid);

/* One that has ended, and has not been waited for, is not running. */
bool process_is_running(pid_t pid);
bool process_is_stopped(pid_t pid);
bool process_descends_from(pid_t pid, pid_t ancestor);

/* The value that it was started with, to be freed; or NULL. */
char *process_variable(pid_t pid, const char *name);

/* Whether it has mapped a file with this in its path. */
bool process_has_mapped(pid_t pid, const char *name);

/* Whether it catches, ignores or blocks the signal. True if that cannot be told. */
bool process_expects_signal(pid_t pid, int number);
