/* What the wrappers learn beside the handles: devices, the driver's overheads, and small values
 * that they need again later. */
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
    if (!call->thread)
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
                ledger->devices[count].ordinal += ledger->devices[i].is_opencl == device->is_opencl;
        }
        *place = count + 1;
        atomic_store(&ledger->device_count, count + 1);
    }
    uint16_t number = place ? (uint16_t)*place : 0;
    recorder_unlock();
    return number;
}

uint16_t recorder_cuda_device(int ordinal) {
    uint32_t count = is_started() ? atomic_load(&ledger->device_count) : 0;
    for (uint32_t i = 0; i < count; i++)
        if (!ledger->devices[i].is_opencl && ledger->devices[i].ordinal == ordinal)
            return (uint16_t)(i + 1);
    return 0;
}

void record_overhead(enum overhead overhead, int64_t change) {
    recorder_lock();
    ledger->overhead_bytes[overhead] += change;
    ledger->overheads_measured |= 1U << overhead;
    recorder_unlock();
}

uint64_t record_live_bytes(void) {
    recorder_lock();
    uint64_t bytes = ledger->live_bytes;
    recorder_unlock();
    return bytes;
}
