/* For kernels that keep their arguments from one launch to the next. */
#include "preload/record/handles.h"
#include "preload/record/page_filter.h"
#include "preload/record/reading.h"
#include "preload/record/timeline.h"
#include "preload/record/watch.h"

enum { ARGUMENT_SHIFT = 48 }; /* above any address */

/* The table has the number of a kernel's arguments under its handle, and under each of these keys
 * the record of an argument. */
static uint64_t argument_key(const void *kernel, unsigned index) {
    return (uintptr_t)kernel ^ (uint64_t)(index + 1) << ARGUMENT_SHIFT;
}

static void clear_argument(const void *kernel, unsigned index) {
    uint32_t *place = handles_find(argument_key(kernel, index), SCOPE_KERNEL_ARGUMENT);
    if (place)
        handles_remove(place);
}

/* Of blocks inside one another, the innermost: a use of it is a use of the others. */
static ledger_ref record_of_argument(uint64_t value, enum scope objects) {
    const struct ledger_record *object = record_lookup((struct key){value, objects});
    ledger_ref record = object ? ledger_ref_of(object) : 0;
    if (!object && page_filter_may_hold(value))
        FOR_EACH_RANGE (range, &watched_blocks, value, value + 1)
            record = range.record;
    return record;
}

void use_set_argument(const void *kernel, unsigned index, uint64_t value, enum scope objects) {
    if (!reading_has_blocks() || !may_record())
        return;
    recorder_lock();
    ledger_ref record = record_of_argument(value, objects);
    uint32_t *count = record ? handles_insert((uintptr_t)kernel, SCOPE_KERNEL_ARGUMENT) : NULL;
    if (count && *count <= index)
        *count = index + 1;
    uint32_t *place =
        count ? handles_insert(argument_key(kernel, index), SCOPE_KERNEL_ARGUMENT) : NULL;
    if (place)
        *place = record;
    else
        clear_argument(kernel, index);
    recorder_unlock();
}

static uint32_t recalled(uint64_t key) {
    const uint32_t *place = handles_find(key, SCOPE_KERNEL_ARGUMENT);
    return place ? *place : 0;
}

void use_arguments_of(const void *kernel, enum scope objects) {
    if (!use_is_wanted())
        return;
    timeline_prepare_use();
    recorder_lock();
    for (unsigned index = recalled((uintptr_t)kernel); index-- > 0;) {
        ledger_ref ref = recalled(argument_key(kernel, index));
        const struct ledger_record *record = ledger_at(ref);
        if (ref && record->serial)
            note_use_of_object((struct key){record->handle, objects});
    }
    recorder_unlock();
}

void use_forget_arguments(const void *kernel) {
    if (!may_record())
        return;
    recorder_lock();
    for (unsigned index = recalled((uintptr_t)kernel); index-- > 0;)
        clear_argument(kernel, index);
    uint32_t *count = handles_find((uintptr_t)kernel, SCOPE_KERNEL_ARGUMENT);
    if (count)
        handles_remove(count);
    recorder_unlock();
}
