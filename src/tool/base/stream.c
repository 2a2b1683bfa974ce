#include "tool/base/stream.h"

#include "tool/base/clock.h"
#include "tool/base/memory.h"
#include "tool/base/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The holder of a lock may be stopped, or stuck on its own reader: then we write regardless. */
#define LOCK_PATIENCE (2 * SECOND)
#define DRAIN_PATIENCE (50 * MILLISECOND)
enum { READER_PATIENCE_MS = 1000 };

static char *turn_folder;

void stream_take_turns(const char *folder) {
    turn_folder = memory_copy(folder);
}

/* Not flock, whose lock belongs to the open file, which inherited descriptors share. The byte is
 * one that the program will not be locking. */
static bool lock_stream(int descriptor, short type) {
    struct flock lock = {.l_type = type, .l_start = INT64_MAX - 1, .l_len = 1};
    return fcntl(descriptor, F_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

static bool take_turn(int folder) {
    return flock(folder, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

static void await_empty_pipe(int descriptor) {
    int64_t deadline = now_ns() + DRAIN_PATIENCE;
    int unread = 0;
    while (ioctl(descriptor, FIONREAD, &unread) == 0 && unread > 0 && now_ns() < deadline)
        sleep_ns(MILLISECOND);
}

static int write_all(int descriptor, struct text text, bool is_patient) {
    for (size_t done = 0; done < text.size;) {
        struct pollfd room = {.fd = descriptor, .events = POLLOUT};
        if (poll(&room, 1, is_patient ? -1 : READER_PATIENCE_MS) == 0)
            return ETIMEDOUT;
        /* A pipe that has room takes PIPE_BUF bytes without blocking. */
        size_t size = text.size - done;
        ssize_t written =
            write(descriptor, text.bytes + done, is_patient || size < PIPE_BUF ? size : PIPE_BUF);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EAGAIN && errno != EINTR)
            return errno;
    }
    return 0;
}

int stream_write(int descriptor, struct text text, bool is_patient) {
    struct stat status;
    bool is_pipe = fstat(descriptor, &status) == 0 && S_ISFIFO(status.st_mode);
    int folder =
        turn_folder && is_pipe ? open(turn_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    int64_t deadline = now_ns() + LOCK_PATIENCE;
    while (folder >= 0 && !take_turn(folder) && now_ns() < deadline)
        sleep_ns(MILLISECOND);
    while (!lock_stream(descriptor, F_WRLCK) && now_ns() < deadline)
        sleep_ns(MILLISECOND);
    int error = write_all(descriptor, text, is_patient);
    lock_stream(descriptor, F_UNLCK);
    if (folder >= 0) {
        await_empty_pipe(descriptor);
        close(folder);
    }
    return error;
}

void complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *message = memory_vformat(format, arguments);
    va_end(arguments);
    struct text line = {0};
    FILE *out = memory_stream(&line.bytes, &line.size);
    fputs("gpuleak: ", out);
    terminal_print(out, message);
    fputc('\n', out);
    fclose(out);
    stream_write(STDERR_FILENO, line, false);
    free(line.bytes);
    free(message);
}
