/* What the wrappers tell and ask beside the life of a handle: devices, the driver's overheads,
 * small values that they need again later, and what a record holds. */
#include "preload/record/handles.h"
#include "preload/record/state.h"

void record_remember(struct call *call, struct key key, uint32_t value) {
    if (!call->thread)
        return;
    recorder_lock();
    uint32_t *place =
        value ? handles_insert(key.handle, key.scope) : handles_find(key.handle, key.scope);
    if (place && value)
        *place = value;
    else if (place)
        handles_remove(place);
    else if (value)
        count_dropped();
    recorder_unlock();
}

uint32_t record_recall(struct call *call, struct key key) {
    return call->thread ? record_recall_at_once(key) : 0;
}

uint32_t record_recall_at_once(struct key key) {
    if (inside_recorder)
        return 0;
    recorder_lock();
    const uint32_t *place = handles_find(key.handle, key.scope);
    uint32_t value = place ? *place : 0;
    recorder_unlock();
    return value;
}

uint16_t record_device(struct call *call, struct key key, const struct ledger_device *device) {
    if (!call->thread)
        return 0;
    recorder_lock();
    uint32_t count = atomic_load(&ledger->device_count);
    uint32_t *place = handles_insert(key.handle, key.scope);
    if (place && !*place && count < LEDGER_MAX_DEVICES) {
        ledger->devices[count] = *device;
        if (device->ordinal < 0) {
            ledger->devices[count].ordinal = 0;
            for (uint32_t i = 0; i < count; i++)
                ledger->devices[count].ordinal += ledger->devices[i].gpu_api == device->gpu_api;
        }
        *place = count + 1;
        atomic_store(&ledger->device_count, count + 1);
    }
    uint16_t number = place ? (uint16_t)*place : 0;
    recorder_unlock();
    return number;
}

uint16_t recorder_device(enum gpu_api api, int ordinal) {
    uint32_t count = recorder_is_started() ? atomic_load(&ledger->device_count) : 0;
    for (uint32_t i = 0; i < count; i++)
        if (ledger->devices[i].gpu_api == api && ledger->devices[i].ordinal == ordinal)
            return (uint16_t)(i + 1);
    return 0;
}

void record_overhead(enum overhead overhead, int64_t change) {
    recorder_lock();
    ledger->overhead_bytes[overhead] += change;
    ledger->overheads_measured |= 1U << overhead;
    if (ledger->live_bytes == ledger->peak_bytes && change > 0)
        ledger_overheads(ledger, ledger->overheads_at_peak);
    recorder_unlock();
}

uint64_t record_live_bytes(void) {
    recorder_lock();
    uint64_t bytes = ledger->live_bytes;
    recorder_unlock();
    return bytes;
}

static void add_if_on_device(struct ledger_record *record, void *bytes) {
    const struct ledger_site *site = ledger_at(record->site);
    if (site->key.memory == MEMORY_DEVICE && !(site->key.flags & SITE_POOLED_BY_DRIVER))
        *(uint64_t *)bytes += record->bytes;
}

uint64_t record_explained_bytes(void) {
    uint64_t bytes = 0;
    recorder_lock();
    records_visit(add_if_on_device, &bytes);
    for (int i = 0; i < OVERHEAD_COUNT; i++)
        bytes += (uint64_t)ledger->overhead_bytes[i];
    recorder_unlock();
    return bytes;
}

/* A copy of a handle's record, or one that is all zero. */
static struct ledger_record look_up(struct call *call, struct key key, struct key *parent) {
    struct ledger_record copy = {0};
    if (!call->thread)
        return copy;
    recorder_lock();
    const struct ledger_record *record = record_lookup(key);
    if (record)
        copy = *record;
    if (parent && copy.parent) {
        record = ledger_at(copy.parent);
        *parent = (struct key){record->handle, record->scope};
    }
    recorder_unlock();
    return copy;
}

uint32_t record_references(struct call *call, struct key key) {
    return look_up(call, key, NULL).references;
}

uint64_t record_serial(struct call *call, struct key key) {
    struct ledger_record record = look_up(call, key, NULL);
    return record.serial;
}

struct key record_parent(struct call *call, struct key key) {
    struct key parent = {0};
    look_up(call, key, &parent);
    return parent;
}
