#include "preload/store/writer.h"

#include "preload/base/startup.h"
#include "preload/store/requests.h"
#include "shared/ledger_file.h"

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
#define STEP (256 * KIB) /* the program waits while this much is allocated */
#define LARGEST_IN_MEMORY (1024 * MIB)
#define ROOMY_FOLDER (16 * MIB)

/* After the file could not grow, this many requests fail before it is tried again. */
enum { RETRY_AFTER = 4096 };
enum { MAX_VIEWS = 16 }; /* each is twice the last, from STEP up to 4 GiB */

READ_MOSTLY struct ledger_header *_Atomic ledger;
READ_MOSTLY _Atomic size_t ledger_view_size;

static struct {
    char path[PATH_MAX];
    dev_t device;
    ino_t inode;
    size_t size;  /* that is backed by the file, and safe to touch */
    size_t limit; /* the most that it can grow to */
    struct view {
        char *start;
        size_t size;
    } views[MAX_VIEWS];
    _Atomic size_t view_count;
    int spare_fd;
    unsigned refusals_left;
} file = {.spare_fd = -1};

/* A program under `ulimit -v` needs its address space. */
static size_t address_space_to_take(size_t wanted) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur / 64 < wanted)
        wanted = limit.rlim_cur / 64 / STEP * STEP;
    return wanted < STEP ? STEP : wanted;
}

/* Unlocked, so that after mlockall the views take nothing from what the program may lock. */
static void add_view(char *start, size_t size) {
    munlock(start, size);
    madvise(start, size, MADV_DONTFORK);
    madvise(start, size, MADV_DONTDUMP);
    file.views[file.view_count] = (struct view){start, size};
    file.view_count++;
    ledger = (struct ledger_header *)start;
    ledger_view_size = size;
}

/* `fd` is -1 for anonymous memory, which gets its size from its first mapping. */
static int map_first_view(int fd, size_t largest) {
    file.limit = address_space_to_take(largest);
    size_t size = fd < 0 ? file.limit : STEP;
    int flags = MAP_SHARED | MAP_NORESERVE | (fd < 0 ? MAP_ANONYMOUS : 0);
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (start == MAP_FAILED)
        return errno;
    if (size > STEP)
        munmap(start + STEP, size - STEP);
    add_view(start, STEP);
    ledger->version = LEDGER_VERSION;
    atomic_store(&ledger->used, sizeof *ledger);
    return 0;
}

/* Without a descriptor, mremap from a size of 0 maps the same file once more. */
static bool map_larger_view(int fd, size_t needed) {
    struct view old = file.views[file.view_count - 1];
    size_t size = 2 * old.size;
    while (size < needed)
        size *= 2;
    munlock(old.start, old.size);
    char *start = fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        start = mremap(old.start, 0, size, MREMAP_MAYMOVE);
    if (start == MAP_FAILED)
        return false;
    add_view(start, size);
    madvise(old.start, old.size, MADV_DONTNEED); /* or its pages would be resident twice */
    return true;
}

COLD ledger_ref ledger_ref_in_any_view(const void *entry) {
    const struct view *view = file.views;
    while ((uintptr_t)entry - (uintptr_t)view->start >= view->size)
        view++;
    return (ledger_ref)((const char *)entry - view->start);
}

/* The lock belongs to the open file, which the mapping keeps after the descriptor is closed. */
static int adopt_file(int fd) {
    struct stat status;
    bool locked = flock(fd, LOCK_EX) == 0;
    int error = fstat(fd, &status) ? errno : ledger_extend(fd, 0, STEP);
    if (error || (error = map_first_view(fd, ledger_largest_size())))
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
    const char *const places[] = {"/dev/shm", environment_value(startup_environment(), "TMPDIR"),
                                  "/tmp"};
    int error = ENOSPC;
    for (size_t i = 0; error && i < sizeof places / sizeof *places; i++) {
        struct statvfs space;
        if (!places[i] || places[i][0] != '/' || statvfs(places[i], &space) ||
            ledger_free_bytes(&space) < ROOMY_FOLDER)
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
    if (size > ledger_largest_size())
        size = ledger_largest_size();
    if (size < STEP)
        return EFBIG;
    int fd = (int)syscall(SYS_memfd_create, name, MFD_CLOEXEC);
    if (fd < 0)
        return errno;
    int error = fchmod(fd, 0600) || ftruncate(fd, (off_t)size) ? errno : map_first_view(fd, size);
    if (error) {
        close(fd);
        return error;
    }
    file.size = file.limit;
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
    int error = map_first_view(-1, LARGEST_IN_MEMORY);
    file.size = file.limit;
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

int ledger_take_descriptor(void) {
    int fd = file.spare_fd;
    file.spare_fd = -1;
    return fd;
}

/* The file cannot be opened after a change of user or root, or at the limit on descriptors. The
 * reporter still has it open. */
static bool make_room(size_t needed) {
    size_t size = (needed + STEP) / STEP * STEP;
    if (size > file.limit)
        size = file.limit;
    if (size < needed)
        return false;
    int fd = reopen();
    if (needed > file.size &&
        (fd >= 0 ? ledger_extend(fd, file.size, size) == 0 : request_growth(size)))
        file.size = size;
    bool has_room =
        needed <= file.size && (needed <= ledger_view_size || map_larger_view(fd, needed));
    if (fd >= 0)
        close(fd);
    return has_room;
}

COLD static bool grow(size_t needed) {
    if (file.refusals_left) {
        file.refusals_left--;
        return false;
    }
    int saved_errno = errno;
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool has_room = make_room(needed);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    file.refusals_left = has_room ? 0 : RETRY_AFTER;
    return has_room;
}

static size_t padded(size_t size) {
    return (size + 7) & ~(size_t)7;
}

void *ledger_reserve(enum ledger_type type, size_t size) {
    size_t used = atomic_load_explicit(&ledger->used, memory_order_relaxed);
    size_t end = used + padded(size);
    if ((end > file.size || end > ledger_view_size) && !grow(end))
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
    ledger_view_size = file.view_count = 0;
    file.size = file.limit = 0;
    file.spare_fd = -1;
    file.refusals_left = 0;
}
