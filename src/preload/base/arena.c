#include "preload/base/arena.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>

enum { BLOCK_BYTES = 256 * 1024, ALIGNMENT = 16 };

struct block {
    _Atomic size_t used;
    _Alignas(ALIGNMENT) char bytes[BLOCK_BYTES - ALIGNMENT];
};

static struct block *_Atomic current;

void *pages_resize(void *pages, size_t size, size_t new_size) {
    int saved_errno = errno;
    void *moved =
        pages ? mremap(pages, size, new_size, MREMAP_MAYMOVE)
              : mmap(NULL, new_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    errno = saved_errno;
    return moved == MAP_FAILED ? NULL : moved;
}

void pages_free(void *pages, size_t size) {
    if (pages)
        munmap(pages, size);
}

void *arena_alloc(size_t size) {
    size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (size > BLOCK_BYTES / 8)
        return pages_resize(NULL, 0, size);
    for (;;) {
        struct block *block = atomic_load(&current);
        if (block) {
            size_t offset = atomic_fetch_add(&block->used, size);
            if (offset + size <= sizeof block->bytes)
                return block->bytes + offset;
        }
        struct block *fresh = pages_resize(NULL, 0, sizeof *fresh);
        if (!fresh)
            return NULL;
        if (!atomic_compare_exchange_strong(&current, &block, fresh))
            munmap(fresh, sizeof *fresh);
    }
}
