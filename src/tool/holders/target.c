#include "tool/holders/target.h"

#include "tool/base/memory.h"
#include "tool/base/pattern.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, CACHED_PAGES = 4093, ARENA_BYTES = 64 << 20 };

/* No program has memory here. */
#define FIRST_COPY UINT64_C(0xfeed000000000000)

struct target_page {
    uint64_t address; /* 0 while it is empty */
    char bytes[PAGE_BYTES];
};

static const char *after_fields(const char *text, int count) {
    for (int i = 0; i < count; i++) {
        text += strcspn(text, " ");
        text += strspn(text, " ");
    }
    return text;
}

static void add_mapping(struct target *target, const char *line) {
    char *rest = NULL;
    uint64_t start = strtoull(line, &rest, 16);
    uint64_t end = *rest ? strtoull(rest + 1, NULL, 16) : 0;
    const char *rights = after_fields(line, 1);
    const char *name = after_fields(rights, 4);
    if (strlen(rights) < 4 || rights[0] != 'r' || rights[3] != 'p' ||
        (matches_any(name, PATTERNS("^/dev/", "^/sys/", "^/dmabuf", "^anon_inode", "^[v")) &&
         !matches_any(name, PATTERNS("^/dev/shm/"))))
        return;
    bool is_heap = strcmp(name, "[heap]") == 0 || (!*name && start % ARENA_BYTES == 0);
    enum mapping_type type = rights[2] == 'x' ? MAPPING_CODE : MAPPING_CONSTANT;
    if (rights[1] == 'w')
        type = is_heap ? MAPPING_HEAP : MAPPING_DATA;
    ranges_add(&target->mappings, start, end, type);
}

bool target_refresh(struct target *target) {
    target_forget(target);
    ranges_free(&target->mappings);
    char *text = NULL;
    FILE *out = memory_stream(&text, NULL);
    char part[PAGE_BYTES];
    off_t at = 0;
    for (ssize_t size = 0; (size = pread(target->maps, part, sizeof part, at)) > 0; at += size)
        fwrite(part, 1, (size_t)size, out);
    fclose(out);
    char *rest = text;
    for (const char *line = NULL; (line = strsep(&rest, "\n"));)
        add_mapping(target, line);
    free(text);
    ranges_sort(&target->mappings);
    return target->mappings.count;
}

void target_forget(struct target *target) {
    if (target->pages)
        munmap(target->pages, CACHED_PAGES * sizeof *target->pages);
    free(target->copies);
    target->pages = NULL;
    target->copies = NULL;
    target->copied_bytes = 0;
}

enum mapping_type target_mapping(const struct target *target, uint64_t address) {
    const struct range *range = ranges_find(&target->mappings, address);
    return range ? range->value : MAPPING_NONE;
}

bool target_has_data(const struct target *target, uint64_t address) {
    return target_mapping(target, address) >= MAPPING_DATA;
}

bool target_read_once(const struct target *target, uint64_t address, void *bytes, size_t size) {
    for (uint64_t at = address; at - address < size;) {
        const struct range *range = ranges_find(&target->mappings, at);
        if (!range)
            return false;
        at = range->end;
    }
    return pread(target->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static const char *page_at(struct target *target, uint64_t address) {
    if (!target->pages)
        target->pages = mmap(NULL, CACHED_PAGES * sizeof *target->pages, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (target->pages == MAP_FAILED)
        memory_exhausted();
    struct target_page *page = &target->pages[address / PAGE_BYTES % CACHED_PAGES];
    if (page->address == address)
        return address ? page->bytes : NULL;
    if (!target_mapping(target, address))
        return NULL;
    page->address = target_read_once(target, address, page->bytes, PAGE_BYTES) ? address : 0;
    return page->address ? page->bytes : NULL;
}

void target_read(struct target *target, uint64_t address, void *bytes, size_t size) {
    uint64_t copy = address - FIRST_COPY;
    if (copy < target->copied_bytes && size <= target->copied_bytes - copy) {
        memcpy(bytes, target->copies + copy, size);
        return;
    }
    for (size_t done = 0, part = 0; done < size; done += part) {
        size_t offset = (address + done) % PAGE_BYTES;
        const char *page = page_at(target, address + done - offset);
        part = MIN(size - done, PAGE_BYTES - offset);
        if (page)
            memcpy((char *)bytes + done, page + offset, part);
        else
            memset((char *)bytes + done, 0, part);
    }
}

uint64_t target_word(struct target *target, uint64_t address) {
    uint64_t word = 0;
    target_read(target, address, &word, sizeof word);
    return word;
}

uint64_t target_add_copy(struct target *target, const void *bytes, size_t size) {
    size_t offset = target->copied_bytes;
    target->copied_bytes += size;
    target->copies = memory_resize(target->copies, target->copied_bytes);
    memcpy(target->copies + offset, bytes, size);
    return FIRST_COPY + offset;
}
