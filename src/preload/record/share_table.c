#include "preload/record/share_table.h"

#include "preload/base/clock.h"
#include "preload/store/writer.h"
#include "shared/ledger_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SETS = 2048, WAYS = 8, TABLE_BYTES = sizeof(struct share[SETS][WAYS]) };

static struct share (*table)[WAYS];
static bool has_tried;
static char path[PATH_MAX];

/* These go round our own wrappers of libc, and are no points of cancellation. */
static int open_file(int flags) {
    return (int)syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | flags, 0600);
}

static void close_file(int descriptor) {
    syscall(SYS_close, descriptor);
}

/* The mapping keeps the lock, so no descriptor of ours stays open. */
COLD static void map_table(void) {
    const char *name = strrchr(ledger_path(), '/');
    has_tried = true;
    if (!name || snprintf(path, sizeof path, "%.*s/%s-%d.shares", (int)(name - ledger_path()),
                          ledger_path(), ledger->host, LEDGER_VERSION) >= (int)sizeof path)
        return;
    int descriptor = open_file(O_CREAT);
    if (descriptor < 0)
        return;
    void *pages = flock(descriptor, LOCK_SH | LOCK_NB) || ledger_extend(descriptor, 0, TABLE_BYTES)
                      ? MAP_FAILED
                      : mmap(NULL, TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close_file(descriptor);
    if (pages != MAP_FAILED) {
        madvise(pages, TABLE_BYTES, MADV_DONTFORK);
        table = pages;
    }
}

struct share *share_find(uint32_t id) {
    if (id && !has_tried)
        map_table();
    for (size_t way = 0; id && table && way < WAYS; way++)
        if (table[id % SETS][way].id == id)
            return &table[id % SETS][way];
    return NULL;
}

static uint64_t worth_of(const struct share *share) {
    return share->is_freed && share->mappings <= 0 ? 0 : share->changed_ns;
}

struct share *share_add(uint32_t id) {
    struct share *share = share_find(id);
    if (!id || !table || (share && share->exporter == ledger->pid && !share->is_freed))
        return share;
    if (!share) {
        share = table[id % SETS];
        for (struct share *other = share + 1; other < table[id % SETS] + WAYS; other++)
            share = worth_of(other) < worth_of(share) ? other : share;
    }
    share->changed_ns = clock_read_ns(CLOCK_MONOTONIC);
    share->importer = share->mappings = 0;
    share->is_freed = false;
    share->exporter = ledger->pid;
    share->id = id;
    return share;
}

void share_table_leave(void) {
    if (!table)
        return;
    munmap(table, TABLE_BYTES);
    table = NULL;
    int descriptor = open_file(0);
    if (descriptor >= 0 && flock(descriptor, LOCK_EX | LOCK_NB) == 0)
        unlink(path);
    if (descriptor >= 0)
        close_file(descriptor);
}

void share_table_forget(void) {
    table = NULL;
    has_tried = false;
}
