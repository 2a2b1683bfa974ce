/* The functions of libc, and of the loader, that lie behind our exports of the same names. */
#pragma once

typedef void *dlsym_function(void *handle, const char *name);
typedef void *dlvsym_function(void *handle, const char *name, const char *version);

/* libc's own. Both these and libc_next_global work before any constructor has run. */
dlsym_function *libc_dlsym(void);
dlvsym_function *libc_dlvsym(void);

/* The next global definition after the recorder's, or NULL. It clears dlerror. */
void *libc_next_global(const char *name);

/* clang-format off */
#define LIBC_FUNCTIONS(X)                                                       \
    X(dlsym) X(dlvsym) X(dlopen) X(dlmopen) X(dlclose)                          \
    X(exit) X(_exit) X(quick_exit) X(sigaction) X(signal) X(__sysv_signal)      \
    X(close) X(dup) X(dup2) X(dup3) X(freopen) X(freopen64)                     \
    X(execve) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen)
/* clang-format on */

#define AS_LIBC_FUNCTION(name) LIBC_##name,
enum libc_function { LIBC_FUNCTIONS(AS_LIBC_FUNCTION) LIBC_COUNT };

/* Finds them all at start-up: some are called after fork or in a signal handler, where the loader
 * cannot be asked. */
void libc_prepare(void);

/* libc's function, or that of another interposer after us. */
void *libc_next(enum libc_function function);
#define NEXT(name) ((__typeof__(&(name)))libc_next(LIBC_##name))
