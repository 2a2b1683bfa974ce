#include "preload/base/stderr.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool was_closed_at_start;

void stderr_note_start(void) {
    was_closed_at_start = fcntl(STDERR_FILENO, F_GETFD) < 0;
}

struct stderr_identity stderr_identify(void) {
    struct stat status;
    /* A standard error is made to be inherited; a file that just got its number often is not. */
    if (was_closed_at_start || fcntl(STDERR_FILENO, F_GETFD) != 0 || fstat(STDERR_FILENO, &status))
        return (struct stderr_identity){0};
    return (struct stderr_identity){true, status.st_dev, status.st_ino};
}

bool stderr_is_same(struct stderr_identity a, struct stderr_identity b) {
    return a.is_open == b.is_open && a.device == b.device && a.inode == b.inode;
}

/* A closed pipe or a file size limit would otherwise kill the program. */
static void write_without_signals(const char *text, size_t length) {
    sigset_t ours;
    sigset_t before;
    sigset_t pending;
    sigemptyset(&ours);
    sigaddset(&ours, SIGPIPE);
    sigaddset(&ours, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &ours, &before);
    sigpending(&pending);
    if (write(STDERR_FILENO, text, length) < 0 && !sigismember(&pending, SIGPIPE) &&
        !sigismember(&pending, SIGXFSZ))
        sigtimedwait(&ours, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void stderr_line(const char *format, ...) {
    static char line[1024];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (length < 0 || !stderr_identify().is_open)
        return;
    size_t end = (size_t)length < sizeof line ? (size_t)length : sizeof line - 1;
    for (size_t i = 0; i < end; i++)
        if ((unsigned char)line[i] < ' ' || line[i] == '\x7f')
            line[i] = '?';
    line[end] = '\n';
    write_without_signals(line, end + 1);
}
