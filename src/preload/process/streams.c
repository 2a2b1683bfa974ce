#include "preload/process/streams.h"

#include "preload/base/compiler.h"
#include "preload/base/startup.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* A saved copy of a standard stream gets the lowest free number, or a shell's 255. */
enum { SEARCHED_DESCRIPTORS = 1024 };

static struct { _Atomic uint64_t device, inode; } intended[STDERR_FILENO + 1];
static struct file_identity first_stderr, output_files[OUTPUT_COUNT];
static pid_t own_pid; /* a child of vfork shares these variables, but not the descriptors */

static struct file_identity identify(int descriptor) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return (struct file_identity){0};
    return (struct file_identity){status.st_dev, status.st_ino};
}

static void intend(int descriptor, struct file_identity file) {
    intended[descriptor].device = file.device;
    intended[descriptor].inode = file.inode;
}

void streams_note_start(void) {
    own_pid = getpid();
    first_stderr = identify(STDERR_FILENO);
    intend(STDERR_FILENO, first_stderr);
    intend(STDOUT_FILENO, identify(STDOUT_FILENO));
    for (int format = 0; format < OUTPUT_COUNT; format++) {
        const char *path = startup_options()->outputs[format];
        if (path && option_descriptor(path) >= 0)
            output_files[format] = identify(option_descriptor(path));
    }
}

void streams_note_fork(void) {
    own_pid = getpid();
}

UNSANITIZED static bool is_own_stream(int descriptor) {
    return (descriptor == STDOUT_FILENO || descriptor == STDERR_FILENO) && own_pid == getpid();
}

UNSANITIZED bool streams_note_redirect(int descriptor) {
    if (!is_own_stream(descriptor))
        return false;
    intend(descriptor, identify(descriptor));
    return true;
}

UNSANITIZED void streams_note_close(int descriptor) {
    if (is_own_stream(descriptor))
        intend(descriptor, (struct file_identity){0});
}

struct file_identity stream_now(int descriptor) {
    struct file_identity file = identify(descriptor);
    struct file_identity meant = {intended[descriptor].device, intended[descriptor].inode};
    bool is_ours = is_same_file(file, meant) || tcgetpgrp(descriptor) >= 0;
    return is_ours ? file : (struct file_identity){0};
}

bool stderr_leads_nowhere(void) {
    struct stat status;
    struct file_identity file = stream_now(STDERR_FILENO);
    return !is_a_file(file) ||
           (!is_same_file(file, first_stderr) && stat("/dev/null", &status) == 0 &&
            is_same_file(file, (struct file_identity){status.st_dev, status.st_ino}));
}

bool stream_is_given_up(struct file_identity file, bool is_pipe) {
    if (is_pipe && !is_same_file(file, first_stderr))
        return true;
    for (int descriptor = 0; descriptor < SEARCHED_DESCRIPTORS; descriptor++)
        if (is_same_file(identify(descriptor), file))
            return false;
    return true;
}

struct file_identity stream_of_output(enum output_format format) {
    return output_files[format];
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
    if (length < 0 || !is_a_file(stream_now(STDERR_FILENO)))
        return;
    size_t end = (size_t)length < sizeof line ? (size_t)length : sizeof line - 1;
    for (size_t i = 0; i < end; i++)
        if ((unsigned char)line[i] < ' ' || line[i] == '\x7f')
            line[i] = '?';
    line[end] = '\n';
    write_without_signals(line, end + 1);
}
