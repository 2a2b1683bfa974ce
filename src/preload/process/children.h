/* Keeps watch on children that are given an environment of their own, in which LD_PRELOAD and the
 * options are missing. Those are added, and the child's library takes them out again before its
 * main runs (see STARTUP_ADDED). A program that could not load the library gets nothing added.
 *
 * All but children_shell_command are safe after fork and vfork. They leave errno alone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

void children_prepare(void);

/* The bytes that children_environment needs; 0 if the environment is good as it is. */
size_t children_room_needed(char *const *environment);

/* The environment to give `program`, made in `room`. With `searches`, it is looked for on PATH. */
char *const *children_environment(const char *program, bool searches, char *const *environment,
                                  void *room);

/* For system and popen, which take no environment: a command that runs `command` with the
 * additions, or `command` itself. Give it back with children_free_command. */
const char *children_shell_command(const char *command);
void children_free_command(const char *given, const char *command);
