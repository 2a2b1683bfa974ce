/* Stands in front of each way to start a program: see process/children.h. libc's own functions call
 * each other directly, so each needs an export. */
#include "preload/base/compiler.h"
#include "preload/base/libc.h"
#include "preload/process/children.h"

#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Macros, since the room is on the caller's stack: a child of vfork has nowhere else. */
#define ENVIRONMENT_FOR(program, searches, environment)                                      \
    __extension__({                                                                          \
        size_t room = children_room_needed(environment);                                     \
        void *memory = __builtin_alloca(room + 1);                                           \
        room ? children_environment(program, searches, environment, memory) : (environment); \
    })

/* Declares `words`, from `first` and what follows it up to a NULL, and `rest`, for after that. */
#define GATHER_WORDS(first)                                 \
    va_list rest;                                           \
    va_start(rest, first);                                  \
    size_t count = 1;                                       \
    for (const char *word = first; word; count++)           \
        word = va_arg(rest, const char *);                  \
    va_end(rest);                                           \
    char **words = __builtin_alloca(count * sizeof *words); \
    va_start(rest, first);                                  \
    for (size_t i = 0; i < count; i++)                      \
    words[i] = i ? va_arg(rest, char *) : (char *)(first)

static int run_path(const char *path, char *const *words, char *const *environment) {
    return NEXT(execve)(path, words, ENVIRONMENT_FOR(path, false, environment));
}

static int run_name(const char *name, char *const *words, char *const *environment) {
    return NEXT(execvpe)(name, words, ENVIRONMENT_FOR(name, true, environment));
}

EXPORTED int execve(const char *path, char *const words[], char *const environment[]) {
    return run_path(path, words, environment);
}

EXPORTED int execv(const char *path, char *const words[]) {
    return run_path(path, words, environ);
}

EXPORTED int execvpe(const char *name, char *const words[], char *const environment[]) {
    return run_name(name, words, environment);
}

EXPORTED int execvp(const char *name, char *const words[]) {
    return run_name(name, words, environ);
}

EXPORTED int execl(const char *path, const char *first, ...) {
    GATHER_WORDS(first);
    va_end(rest);
    return run_path(path, words, environ);
}

EXPORTED int execle(const char *path, const char *first, ...) {
    GATHER_WORDS(first);
    char *const *environment = va_arg(rest, char *const *);
    va_end(rest);
    return run_path(path, words, environment);
}

EXPORTED int execlp(const char *name, const char *first, ...) {
    GATHER_WORDS(first);
    va_end(rest);
    return run_name(name, words, environ);
}

EXPORTED int fexecve(int descriptor, char *const words[], char *const environment[]) {
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return NEXT(fexecve)(descriptor, words, ENVIRONMENT_FOR(path, false, environment));
}

EXPORTED int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                         const posix_spawnattr_t *attributes, char *const words[],
                         char *const environment[]) {
    return NEXT(posix_spawn)(pid, path, actions, attributes, words,
                             ENVIRONMENT_FOR(path, false, environment));
}

EXPORTED int posix_spawnp(pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes, char *const words[],
                          char *const environment[]) {
    return NEXT(posix_spawnp)(pid, name, actions, attributes, words,
                              ENVIRONMENT_FOR(name, true, environment));
}

EXPORTED int system(const char *command) {
    const char *given = children_shell_command(command);
    int status = NEXT(system)(given);
    children_free_command(given, command);
    return status;
}

EXPORTED FILE *popen(const char *command, const char *mode) {
    const char *given = children_shell_command(command);
    FILE *stream = NEXT(popen)(given, mode);
    children_free_command(given, command);
    return stream;
}
