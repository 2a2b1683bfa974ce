#include "preload/store/intern.h"

#include "preload/base/arena.h"
#include "preload/base/compiler.h"
#include "preload/store/writer.h"

#include <string.h>

enum { FIRST_CAPACITY = 1024 };

struct slot {
    uint32_t hash;
    ledger_ref entry;
};

static struct {
    struct slot *slots;
    uint32_t capacity, count;
} table;

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

static uint32_t hash_of(enum ledger_type type, const unsigned char *bytes, size_t size) {
    uint64_t lanes[2] = {type, size};
    for (; size >= sizeof lanes; size -= sizeof lanes, bytes += sizeof lanes) {
        uint64_t words[2];
        memcpy(words, bytes, sizeof words);
        lanes[0] = mix(lanes[0], words[0]);
        lanes[1] = mix(lanes[1], words[1]);
    }
    for (; size; size--)
        lanes[0] = mix(lanes[0], *bytes++);
    return (uint32_t)mix(lanes[0] * 3, lanes[1]);
}

static struct slot *free_slot(struct slot *slots, uint32_t capacity, uint32_t hash) {
    while (slots[hash & (capacity - 1)].entry)
        hash++;
    return &slots[hash & (capacity - 1)];
}

static bool grow(void) {
    uint32_t capacity = table.capacity ? 2 * table.capacity : FIRST_CAPACITY;
    struct slot *slots = arena_alloc(capacity * sizeof *slots);
    if (!slots)
        return false;
    for (uint32_t i = 0; i < table.capacity; i++)
        if (table.slots[i].entry)
            *free_slot(slots, capacity, table.slots[i].hash) = table.slots[i];
    table.slots = slots;
    table.capacity = capacity;
    return true;
}

COLD static ledger_ref add(enum ledger_type type, const void *key, size_t key_size, size_t size,
                           uint32_t hash) {
    if (table.count >= table.capacity / 2 && !grow())
        return 0;
    struct ledger_entry *entry = ledger_reserve(type, sizeof *entry + size);
    if (!entry)
        return 0;
    memcpy(entry + 1, key, key_size);
    table.count++;
    *free_slot(table.slots, table.capacity, hash) = (struct slot){hash, ledger_publish(entry)};
    return ledger_ref_of(entry);
}

static ledger_ref find(enum ledger_type type, const void *key, size_t key_size, size_t size,
                       uint32_t hash) {
    for (uint32_t i = hash; table.capacity; i++) {
        struct slot slot = table.slots[i & (table.capacity - 1)];
        if (!slot.entry)
            break;
        const struct ledger_entry *entry = ledger_at(slot.entry);
        if (slot.hash == hash && entry->type == type && entry->size == sizeof *entry + size &&
            memcmp(entry + 1, key, key_size) == 0)
            return slot.entry;
    }
    return 0;
}

ledger_ref intern(enum ledger_type type, const void *key, size_t key_size, size_t size) {
    uint32_t hash = hash_of(type, key, key_size);
    ledger_ref ref = find(type, key, key_size, size, hash);
    return ref ? ref : add(type, key, key_size, size, hash);
}

ledger_ref intern_find(enum ledger_type type, const void *bytes, size_t size) {
    return find(type, bytes, size, size, hash_of(type, bytes, size));
}

void intern_forget(void) {
    memset(&table, 0, sizeof table);
}
