#include "tool/load/reader_copy.h"

#include "tool/base/memory.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RECORD_COPY_ATTEMPTS = 8, CATCH_UP_BYTES = 1 << 20 };

static const size_t smallest_sizes[LEDGER_TYPE_LIMIT] = {
    [LEDGER_STRING] = sizeof(struct ledger_string),
    [LEDGER_MODULE] = sizeof(struct ledger_module),
    [LEDGER_NATIVE_STACK] = sizeof(struct ledger_native_stack),
    [LEDGER_SCRIPT_FRAME] = sizeof(struct ledger_script_frame),
    [LEDGER_SCRIPT_STACK] = sizeof(struct ledger_script_stack),
    [LEDGER_SITE] = sizeof(struct ledger_site),
    [LEDGER_HISTORY] = sizeof(struct ledger_history),
    [LEDGER_RECORDS] = sizeof(struct ledger_records),
    [LEDGER_THREAD] = sizeof(struct ledger_thread),
    [LEDGER_NOTE] = sizeof(struct ledger_note),
    [LEDGER_PHASE] = sizeof(struct ledger_phase),
    [LEDGER_LAYOUT] = sizeof(struct ledger_layout),
    [LEDGER_LIFETIMES] = sizeof(struct ledger_lifetimes),
    [LEDGER_TIMELINE] = sizeof(struct ledger_timeline),
    [LEDGER_SCRATCH] = sizeof(struct ledger_entry),
};

size_t ledger_pread(int descriptor, void *buffer, size_t size, uint64_t offset) {
    size_t done = 0;
    while (done < size) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pread(descriptor, (char *)buffer + done, size - done, (off_t)(offset + done)));
        if (count <= 0)
            break;
        done += (size_t)count;
    }
    return done;
}

const char *ledger_read_header(int descriptor, struct ledger_header *header) {
    errno = 0;
    size_t size = ledger_pread(descriptor, header, sizeof *header, 0);
    if (size < sizeof *header && errno)
        return strerror(errno);
    if (size < sizeof header->magic ||
        memcmp(header->magic, LEDGER_MAGIC, sizeof header->magic) != 0)
        return "it does not start as a ledger does";
    if (size >= offsetof(struct ledger_header, used) && header->version != LEDGER_VERSION)
        return "the ledger was written by another version of gpuleak: with that version, `gpuleak "
               "report LEDGER -o report.json` gives JSON that this one reads";
    if (size < sizeof *header)
        return "the ledger is truncated";
    if (header->used < sizeof *header)
        return "the ledger's header is damaged";
    return NULL;
}

bool ledger_is_live(int descriptor, const struct ledger_header *header) {
    if (!header->unlocked)
        return flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    return header->pid > 0 && (kill(header->pid, 0) == 0 || errno == EPERM);
}

uint64_t ledger_entry_end(struct ledger_entry entry, uint64_t ref, uint64_t limit) {
    if (entry.type == 0 || entry.type >= LEDGER_TYPE_LIMIT ||
        entry.size < smallest_sizes[entry.type] || ref + entry.size > limit)
        return 0;
    return (ref + entry.size + LEDGER_ENTRY_ALIGNMENT - 1) & -(uint64_t)LEDGER_ENTRY_ALIGNMENT;
}

/* Returns where the good entries end. */
static uint64_t index_entries(struct ledger_copy *copy) {
    copy->positions = memory_alloc(copy->size / LEDGER_ENTRY_ALIGNMENT, sizeof *copy->positions);
    uint64_t ref = sizeof *copy->header;
    while (ref + sizeof(struct ledger_entry) <= copy->size) {
        const struct ledger_entry *entry = (const void *)(copy->bytes + ref);
        uint64_t end = ledger_entry_end(*entry, ref, copy->size);
        if (!end)
            break;
        struct ledger_refs *refs = &copy->entries[entry->type];
        refs->items = memory_grow(refs->items, refs->count, sizeof *refs->items);
        refs->items[refs->count++] = (ledger_ref)ref;
        copy->positions[ref / LEDGER_ENTRY_ALIGNMENT] = (uint32_t)refs->count;
        ref = end;
    }
    return ref < copy->size ? ref : copy->size;
}

/* A label's place is used again once its record has ended. */
static void copy_label(struct ledger_copy *copy, const char *ledger, ledger_ref ref) {
    const struct ledger_string *label = ledger_entry_at(copy, ref, LEDGER_STRING);
    if (label)
        memcpy(copy->bytes + ref + sizeof *label, ledger + ref + sizeof *label,
               LEDGER_ITEM_COUNT(label, text));
}

static void copy_record(struct ledger_copy *whole, const char *ledger, struct ledger_record *copy) {
    const struct ledger_record *original =
        (const void *)(ledger + ((char *)copy - (char *)whole->bytes));
    for (int attempt = 0; attempt < RECORD_COPY_ATTEMPTS; attempt++) {
        uint64_t serial = atomic_load_explicit(&original->serial, memory_order_acquire);
        if (!serial)
            break;
        memcpy(copy, original, sizeof *copy);
        if (copy->label)
            copy_label(whole, ledger, copy->label);
        atomic_thread_fence(memory_order_acquire);
        if (atomic_load_explicit(&original->serial, memory_order_relaxed) == serial)
            return;
    }
    atomic_init(&copy->serial, 0);
}

/* A read of the file takes a record's bytes in no known order, so while the program runs the
 * records are taken once more, each between two looks at its serial. */
static void copy_live_records(struct ledger_copy *copy, int descriptor) {
    char *original = mmap(NULL, copy->size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (original == MAP_FAILED)
        return;
    const struct ledger_refs *refs = &copy->entries[LEDGER_RECORDS];
    for (size_t i = 0; i < refs->count; i++) {
        struct ledger_records *to = (void *)(copy->bytes + refs->items[i]);
        for (size_t slot = 0; slot < LEDGER_ITEM_COUNT(to, records); slot++)
            copy_record(copy, original, &to->records[slot]);
    }
    munmap(original, copy->size);
}

static void copy_up_to(struct ledger_copy *copy, int descriptor, uint64_t end) {
    if (end > copy->size)
        copy->size +=
            ledger_pread(descriptor, copy->bytes + copy->size, end - copy->size, copy->size);
}

/* What has been copied may name entries that the program added meanwhile, such as a new history. */
static void catch_up(struct ledger_copy *copy, int descriptor, uint64_t capacity) {
    uint32_t used = 0;
    ledger_pread(descriptor, &used, sizeof used, offsetof(struct ledger_header, used));
    copy_up_to(copy, descriptor, used < capacity ? used : capacity);
}

struct ledger_copy *ledger_copy_take(int descriptor, const char **error) {
    struct ledger_header header;
    *error = ledger_read_header(descriptor, &header);
    if (*error)
        return NULL;
    struct stat status;
    uint64_t size = header.used;
    if (fstat(descriptor, &status) == 0 && (uint64_t)status.st_size >= sizeof header &&
        (uint64_t)status.st_size < size)
        size = (uint64_t)status.st_size;
    bool is_live = ledger_is_live(descriptor, &header);
    uint64_t capacity = is_live ? size + size / 4 + CATCH_UP_BYTES : size;
    void *bytes = NULL;
    if (posix_memalign(&bytes, _Alignof(struct ledger_header), capacity) != 0)
        memory_exhausted();
    struct ledger_copy *copy = memory_alloc(1, sizeof *copy);
    copy->bytes = memcpy(bytes, &header, sizeof header);
    copy->size = sizeof header;
    copy_up_to(copy, descriptor, size);
    if (is_live)
        catch_up(copy, descriptor, capacity);
    copy->size = index_entries(copy);
    copy->lost_bytes = header.used > copy->size ? header.used - copy->size : 0;
    if (is_live)
        copy_live_records(copy, descriptor);
    return copy;
}

void ledger_copy_free(struct ledger_copy *copy) {
    for (int type = 0; type < LEDGER_TYPE_LIMIT; type++)
        free(copy->entries[type].items);
    free(copy->positions);
    free(copy->bytes);
    free(copy);
}

const struct ledger_header *ledger_copy_header(const struct ledger_copy *copy) {
    return copy->header;
}

int ledger_index_of(const struct ledger_copy *copy, ledger_ref ref, enum ledger_type type) {
    if (ref % LEDGER_ENTRY_ALIGNMENT || ref + sizeof(struct ledger_entry) > copy->size)
        return -1;
    const struct ledger_entry *entry = (const void *)(copy->bytes + ref);
    return entry->type == type ? (int)copy->positions[ref / LEDGER_ENTRY_ALIGNMENT] - 1 : -1;
}

const void *ledger_entry_at(const struct ledger_copy *copy, ledger_ref ref, enum ledger_type type) {
    return ledger_index_of(copy, ref, type) < 0 ? NULL : copy->bytes + ref;
}

const void *ledger_nth(const struct ledger_copy *copy, enum ledger_type type, size_t index) {
    return copy->bytes + copy->entries[type].items[index];
}

const struct ledger_record *ledger_record_at(const struct ledger_copy *copy, ledger_ref ref) {
    const struct ledger_refs *refs = &copy->entries[LEDGER_RECORDS];
    size_t low = 0;
    size_t high = refs->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (refs->items[middle] + sizeof(struct ledger_records) <= ref)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return NULL;
    const struct ledger_records *block = ledger_nth(copy, LEDGER_RECORDS, low - 1);
    size_t offset = ref - refs->items[low - 1] - sizeof *block;
    size_t slot = offset / sizeof(struct ledger_record);
    if (offset % sizeof(struct ledger_record) || slot >= LEDGER_ITEM_COUNT(block, records))
        return NULL;
    return block->records[slot].serial ? &block->records[slot] : NULL;
}
