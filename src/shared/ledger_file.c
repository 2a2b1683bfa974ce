#include "shared/ledger_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/resource.h>

#define LARGEST_FILE ((size_t)4095 << 20)

size_t ledger_largest_size(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < LARGEST_FILE ? limit.rlim_cur
                                                                                 : LARGEST_FILE;
}

size_t ledger_free_bytes(const struct statvfs *space) {
    return space->f_blocks ? space->f_bavail * space->f_frsize : SIZE_MAX;
}

/* Blocks are allocated, not left sparse: a store to a hole on a full file system raises SIGBUS. The
 * ledger leaves at least as much room as it takes, because the program may need it. */
int ledger_extend(int descriptor, size_t from, size_t to) {
    struct statvfs space;
    if (to > ledger_largest_size())
        return EFBIG;
    if (fstatvfs(descriptor, &space) == 0 && ledger_free_bytes(&space) < 2 * to - from)
        return ENOSPC;
    int error = 0;
    do
        error = posix_fallocate(descriptor, (off_t)from, (off_t)(to - from));
    while (error == EINTR);
    return error;
}
