#include "tool/watch/descriptors.h"

#include "tool/probe/host.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool descriptor_is_file(int descriptor, const char *path) {
    struct stat named;
    struct stat opened;
    return stat(path, &named) == 0 && fstat(descriptor, &opened) == 0 &&
           named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

/* The program's own open file is best, where the kernel allows it: a file that is opened again has
 * an offset of its own, and a socket cannot be opened at all. */
static int copy_descriptor(const struct program *program, int number) {
    int descriptor = host_copy_descriptor(program->first.pid, number);
    if (descriptor >= 0 || !program->has_proc)
        return descriptor;
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", program->first.pid, number);
    return open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

int descriptor_borrow(const struct program *program, int number, struct file_identity meant) {
    if (number == STDOUT_FILENO || number == STDERR_FILENO)
        return number;
    struct stat status;
    int descriptor = copy_descriptor(program, number);
    if (descriptor < 0 || (fstat(descriptor, &status) == 0 && status.st_dev == meant.device &&
                           status.st_ino == meant.inode))
        return descriptor;
    close(descriptor);
    errno = EBADF;
    return -1;
}
