#include "preload/store/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define STEP (256 * KIB)          /* the program waits while this much is allocated */
#define LARGEST_FILE (4095 * MIB) /* what a ledger_ref can reach */
#define LARGEST_IN_MEMORY (1024 * MIB)
#define ROOMY_FOLDER (16 * MIB)

/* After the file could not grow, this many requests fail before it is tried again. */
enum { RETRY_AFTER = 4096 };

struct ledger_header *ledger;

static struct {
    char path[PATH_MAX];
    dev_t device;
    ino_t inode;
    size_t size;   /* that is backed by the file, and safe to touch */
    size_t mapped; /* the most that it can grow to */
    int spare_fd;
    unsigned refusals_left;
} file = {.spare_fd = -1};

/* Going past the limit would raise SIGXFSZ. */
static size_t largest_file_allowed(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < LARGEST_FILE ? limit.rlim_cur
                                                                                 : LARGEST_FILE;
}

/* A program under `ulimit -v` needs its address space. */
static size_t address_space_to_take(size_t wanted) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur / 64 < wanted)
        wanted = limit.rlim_cur / 64 / STEP * STEP;
    return wanted < STEP ? STEP : wanted;
}

static size_t free_bytes(const struct statvfs *space) {
    return space->f_blocks ? space->f_bavail * space->f_frsize : SIZE_MAX;
}

/* Blocks are allocated, not left sparse: a store to a hole on a full file system raises SIGBUS. The
 * ledger leaves at least as much room as it takes, because the program may need it. */
static int extend(int fd, size_t from, size_t to) {
    struct statvfs space;
    if (to > largest_file_allowed())
        return EFBIG;
    if (fstatvfs(fd, &space) == 0 && free_bytes(&space) < 2 * to - from)
        return ENOSPC;
    int error = 0;
    do
        error = posix_fallocate(fd, (off_t)from, (off_t)(to - from));
    while (error == EINTR);
    return error;
}

/* Maps all that the ledger may ever need, so that it never moves. */
static int map(int fd, size_t wanted, int flags) {
    for (size_t size = address_space_to_take(wanted); size >= STEP; size /= 2) {
        void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, fd, 0);
        if (start == MAP_FAILED)
            continue;
        madvise(start, size, MADV_DONTFORK);
        madvise(start, size, MADV_DONTDUMP);
        file.mapped = size;
        ledger = start;
        ledger->version = LEDGER_VERSION;
        atomic_store(&ledger->used, sizeof *ledger);
        return 0;
    }
    return errno;
}

/* The lock belongs to the open file, which the mapping keeps after the descriptor is closed. */
static int adopt_file(int fd) {
    struct stat status;
    bool locked = flock(fd, LOCK_EX) == 0;
    int error = fstat(fd, &status) ? errno : extend(fd, 0, STEP);
    if (error || (error = map(fd, LARGEST_FILE, MAP_SHARED)))
        return error;
    ledger->unlocked = !locked;
    file.device = status.st_dev;
    file.inode = status.st_ino;
    file.size = STEP;
    return 0;
}

int ledger_create_in(const char *folder, const char *name) {
    int length = snprintf(file.path, sizeof file.path, "%s/%s", folder, name);
    int error = ENAMETOOLONG;
    if (length > 0 && (size_t)length < sizeof file.path) {
        int fd = open(file.path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        error = fd < 0 ? errno : adopt_file(fd);
        if (fd >= 0 && error)
            unlink(file.path);
        if (fd >= 0) {
            fchmod(fd, 0600); /* whatever the umask */
            close(fd);
        }
    }
    if (error)
        file.path[0] = '\0';
    return error;
}

static bool make_private_folder(const char *folder) {
    struct stat status;
    if (mkdir(folder, 0700) == 0)
        chmod(folder, 0700);
    return lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & 077);
}

int ledger_create_in_private_folder(const char *name) {
    static char folder[PATH_MAX];
    const char *const places[] = {"/dev/shm", getenv("TMPDIR"), "/tmp"};
    int error = ENOSPC;
    for (size_t i = 0; error && i < sizeof places / sizeof *places; i++) {
        struct statvfs space;
        if (!places[i] || places[i][0] != '/' || statvfs(places[i], &space) ||
            free_bytes(&space) < ROOMY_FOLDER)
            continue;
        snprintf(folder, sizeof folder, "%s/gpuleak-%u", places[i], geteuid());
        error = make_private_folder(folder) ? ledger_create_in(folder, name) : EACCES;
    }
    return error;
}

/* A memfd cannot be opened again later, so it gets its whole size now. It has no quota to run out
 * of, so here holes are safe. */
int ledger_create_in_memory(const char *name) {
    size_t size = address_space_to_take(LARGEST_IN_MEMORY);
    if (size > largest_file_allowed())
        size = largest_file_allowed();
    if (size < STEP)
        return EFBIG;
    int fd = (int)syscall(SYS_memfd_create, name, MFD_CLOEXEC);
    if (fd < 0)
        return errno;
    int error = fchmod(fd, 0600) || ftruncate(fd, (off_t)size) ? errno : map(fd, size, MAP_SHARED);
    if (error) {
        close(fd);
        return error;
    }
    file.size = file.mapped;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    file.spare_fd = open(link, O_RDWR | O_CLOEXEC);
    ledger->unlocked = file.spare_fd < 0 || flock(fd, LOCK_EX);
    if (file.spare_fd < 0)
        file.spare_fd = fd;
    else
        close(fd);
    return 0;
}

int ledger_create_unshared(void) {
    int error = map(-1, LARGEST_IN_MEMORY, MAP_PRIVATE | MAP_ANONYMOUS);
    file.size = file.mapped;
    return error;
}

void ledger_seal(void) {
    atomic_thread_fence(memory_order_release);
    memcpy(ledger->magic, LEDGER_MAGIC, sizeof ledger->magic);
}

const char *ledger_path(void) {
    return file.path;
}

static int reopen(void) {
    struct stat status;
    int fd = file.path[0] ? open(file.path, O_RDWR | O_CLOEXEC | O_NOFOLLOW) : -1;
    if (fd >= 0 &&
        (fstat(fd, &status) || status.st_dev != file.device || status.st_ino != file.inode)) {
        close(fd);
        return -1;
    }
    return fd;
}

int ledger_open_for_reporter(void) {
    int fd = file.spare_fd;
    file.spare_fd = -1;
    return fd >= 0 ? fd : reopen();
}

static bool grow(size_t needed) {
    if (file.refusals_left) {
        file.refusals_left--;
        return false;
    }
    size_t size = (needed + STEP) / STEP * STEP;
    if (size > file.mapped)
        size = file.mapped;
    int saved_errno = errno;
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int fd = size >= needed ? reopen() : -1;
    bool grown = fd >= 0 && extend(fd, file.size, size) == 0;
    if (fd >= 0)
        close(fd);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    if (grown)
        file.size = size;
    else
        file.refusals_left = RETRY_AFTER;
    return grown;
}

static size_t padded(size_t size) {
    return (size + 7) & ~(size_t)7;
}

void *ledger_reserve(enum ledger_type type, size_t size) {
    size_t used = atomic_load_explicit(&ledger->used, memory_order_relaxed);
    if (used + padded(size) > file.size && !grow(used + padded(size)))
        return NULL;
    struct ledger_entry *entry = ledger_at((ledger_ref)used);
    *entry = (struct ledger_entry){.type = type, .size = (uint32_t)size};
    return entry;
}

ledger_ref ledger_publish(const void *entry) {
    ledger_ref ref = ledger_ref_of(entry);
    size_t end = ref + padded(((const struct ledger_entry *)entry)->size);
    atomic_store_explicit(&ledger->used, (uint32_t)end, memory_order_release);
    return ref;
}

void ledger_forget(void) {
    ledger = NULL;
    file.path[0] = '\0';
    file.size = file.mapped = 0;
    file.spare_fd = -1;
    file.refusals_left = 0;
}
