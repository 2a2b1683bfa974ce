#include "preload/record/use.h"

#include "preload/record/handles.h"
#include "preload/record/page_filter.h"
#include "preload/record/range_tree.h"
#include "preload/record/reading.h"
#include "preload/record/state.h"
#include "preload/stacks/stack_pages.h"
#include "shared/pile.h"

#include <string.h>

enum {
    /* A table of addresses has one within this many words of its start, or of the last. */
    TABLE_GAP_WORDS = 32,
    ARGUMENT_SHIFT = 48, /* above any address */
    /* A short program has all its blocks watched. */
    FIRST_BLOCKS_WATCHED = 1 << 14,
    BIRTHS_PER_SWEEP = 16,
};

/* A buffer of OpenCL is named by its handle alone. */
static struct range range_of(const struct ledger_record *record) {
    const struct ledger_site *site = ledger_at(record->site);
    bool is_handle = site->key.gpu_api == API_OPENCL && record->scope != SCOPE_OPENCL_POINTER;
    return (struct range){.start = record->handle,
                          .end = record->handle + (is_handle ? 1 : record->bytes),
                          .record = ledger_ref_of(record)};
}

/* The table of handles finds these, so they need no place in the tree. */
static bool is_found_by_handle(const struct ledger_record *record) {
    return record->scope == SCOPE_OPENCL_OBJECT;
}

static bool add_range(const struct ledger_record *record) {
    struct range range = range_of(record);
    if (range.end <= range.start || !range_tree_add(range))
        return false;
    page_filter_count(range.start, range.end, 1);
    return true;
}

/* Whether a command names it, by its address or by its handle. */
static bool can_be_watched(const struct ledger_record *record) {
    const struct ledger_site *site = ledger_at(record->site);
    if (site->key.memory == MEMORY_POOLED)
        return record->scope != SCOPE_OWN_BLOCK;
    return memory_is_counted(site->key.memory) &&
           (record->scope == SCOPE_CUDA_MEMORY || site->key.gpu_api == API_OPENCL) &&
           !site->segment_of && !(site->key.flags & SITE_RELEASED);
}

OUT_OF_LINE static void watch(struct ledger_record *record, uint64_t serial) {
    if (!can_be_watched(record) || (!is_found_by_handle(record) && !add_range(record)))
        return;
    record->used_work = 0;
    record->flags |= RECORD_WATCHED;
    reading_add(record, serial);
}

/* One long life at a site would keep all its later blocks young, so age also goes by the site's. */
static void look_at_age(struct ledger_record *record, void *context) {
    struct ledger_site *site = ledger_at(record->site);
    uint64_t now = *(uint64_t *)context;
    uint64_t age = now - record->born_work;
    if (record->flags & RECORD_OLD)
        return;
    bool is_old = age > 2 * site->lives.longest_life;
    if ((age > site->lives.longest_life || age > (now - site->lives.first_work) / PILE_LEAST) &&
        !(record->flags & (RECORD_WATCHED | RECORD_SETTLED | RECORD_ESCAPED)))
        watch(record, record->serial);
    record->flags |= is_old ? RECORD_OLD : 0;
    if (is_old)
        holders_note_old_block(this_thread, site);
}

/* Watching costs too much for every temporary. A block that takes its site to a new top is watched
 * at once. Any other is found by a sweep, when it has outlived the rest of its site's. */
void use_note_birth(struct ledger_record *record, uint64_t serial, bool is_top) {
    const struct ledger_site *site = ledger_at(record->site);
    if (UNLIKELY(is_top || serial <= FIRST_BLOCKS_WATCHED))
        watch(record, serial);
    if (UNLIKELY(site->live_count >= PILE_LEAST && !is_top &&
                 site->allocations % BIRTHS_PER_SWEEP == 0))
        records_visit_some(look_at_age, &(uint64_t){record->born_work});
}

OUT_OF_LINE void use_unwatch(struct ledger_record *record) {
    if (!(record->flags & RECORD_WATCHED))
        return;
    record->flags &= ~RECORD_WATCHED;
    reading_remove(record);
    if (is_found_by_handle(record))
        return;
    range_tree_remove(record->handle, ledger_ref_of(record));
    page_filter_count(record->handle, range_of(record).end, -1);
}

void use_forget(void) {
    range_tree_forget();
    page_filter_forget();
    reading_forget();
}

void use_count_write(uint64_t handle) {
    if (!recorder_is_started() || inside_recorder)
        return;
    recorder_lock();
    const uint32_t *place = handle ? handles_find(handle, SCOPE_OPENCL_OBJECT) : NULL;
    const struct ledger_record *record = place ? ledger_at(*place) : NULL;
    if (record && recorder.serial - record->serial >= PILE_LEAST)
        use_count_command();
    recorder_unlock();
}

static void note_use_of(struct ledger_record *record) {
    struct ledger_lives *lives = &((struct ledger_site *)ledger_at(record->site))->lives;
    uint64_t work = work_clock(ledger);
    if (lives->last_work >= lives->reuse_work)
        lives->earlier_reuse = lives->longest_reuse;
    if (work > record->born_work + lives->longest_reuse)
        lives->longest_reuse = work - record->born_work;
    lives->reuse_work = record->used_work = work;
    if (use_settles(record->born_work, work)) {
        record->flags |= RECORD_SETTLED;
        use_unwatch(record);
    }
}

static void note_use_in_tree(uint64_t address) {
    const struct range *range = range_tree_find(address);
    if (range)
        note_use_of(ledger_at(range->record));
}

static void note_use(uint64_t address) {
    if (page_filter_may_hold(address))
        note_use_in_tree(address);
}

OUT_OF_LINE static void look_up_use(uint64_t address) {
    recorder_lock();
    note_use_in_tree(address);
    recorder_unlock();
}

void use_address(uint64_t address) {
    if (UNLIKELY(page_filter_may_hold(address)))
        look_up_use(address);
}

void use_lasted_until_now(uint64_t address) {
    if (!recorder_is_started() || inside_recorder || !page_filter_may_hold(address))
        return;
    recorder_lock();
    const struct range *range = range_tree_find(address);
    if (range)
        ((struct ledger_record *)ledger_at(range->record))->flags |= RECORD_SETTLED;
    recorder_unlock();
}

static uint64_t word_at(const void *bytes, size_t index) {
    uint64_t word = 0;
    memcpy(&word, (const char *)bytes + index * sizeof word, sizeof word);
    return word;
}

void use_words(const void *bytes, size_t size) {
    struct filter_bounds bounds = page_filter_bounds();
    for (size_t i = 0; i < size / sizeof(uint64_t); i++)
        if (UNLIKELY(word_at(bytes, i) - bounds.lowest < bounds.span))
            use_address(word_at(bytes, i));
}

/* A pool's block has the handle of its buffer. */
static void note_buffer(struct ledger_record *record) {
    if (record->flags & RECORD_WATCHED)
        note_use_of(record);
    note_use(record->handle);
}

static void note_object(uint64_t handle) {
    struct ledger_record *record = record_lookup((struct key){handle, SCOPE_OPENCL_OBJECT});
    if (record)
        note_buffer(record);
    else
        note_use(handle);
    if (record && record->parent)
        note_buffer(ledger_at(record->parent));
}

void use_object(uint64_t handle) {
    recorder_lock();
    note_object(handle);
    recorder_unlock();
}

static bool escape(uint64_t address) {
    if (!page_filter_may_hold(address))
        return false;
    recorder_lock();
    const struct range *range = range_tree_find(address);
    struct ledger_record *record = range ? ledger_at(range->record) : NULL;
    if (record) {
        record->flags |= RECORD_ESCAPED;
        use_unwatch(record);
    }
    recorder_unlock();
    return range;
}

void use_escapes(uint64_t address) {
    if (recorder_is_started() && !inside_recorder)
        escape(address);
}

bool use_may_escape(void) {
    return reading_has_blocks() && recorder_is_started() && !inside_recorder;
}

void use_escapes_in(const void *bytes, size_t size) {
    struct readable readable = {0};
    for (size_t i = 0, last = 0;
         i < size / sizeof(uint64_t) && i < last + TABLE_GAP_WORDS && use_may_escape(); i++) {
        uintptr_t word = (uintptr_t)bytes + i * sizeof(uint64_t);
        if (word + sizeof(uint64_t) > readable.end &&
            !(readable_reach(&readable, word) &&
              readable_reach(&readable, word + sizeof word - 1))) {
            use_escapes_up_to(recorder.serial);
            return;
        }
        if (escape(word_at(bytes, i)))
            last = i;
    }
}

void use_escapes_up_to(uint64_t serial) {
    if (recorder_is_started() && serial > ledger->unseen_serial)
        ledger->unseen_serial = serial;
}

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

void use_set_argument(const void *kernel, unsigned index, uint64_t value) {
    if (!reading_has_blocks() || !recorder_is_started() || inside_recorder)
        return;
    recorder_lock();
    const struct ledger_record *object = record_lookup((struct key){value, SCOPE_OPENCL_OBJECT});
    const struct range *range =
        object || !page_filter_may_hold(value) ? NULL : range_tree_find(value);
    ledger_ref record = object ? ledger_ref_of(object) : range ? range->record : 0;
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

void use_arguments_of(const void *kernel) {
    if (!use_is_wanted())
        return;
    recorder_lock();
    for (unsigned index = recalled((uintptr_t)kernel); index-- > 0;) {
        ledger_ref ref = recalled(argument_key(kernel, index));
        const struct ledger_record *record = ledger_at(ref);
        if (ref && record->serial)
            note_object(record->handle);
    }
    recorder_unlock();
}

void use_forget_arguments(const void *kernel) {
    if (!recorder_is_started() || inside_recorder)
        return;
    recorder_lock();
    for (unsigned index = recalled((uintptr_t)kernel); index-- > 0;)
        clear_argument(kernel, index);
    uint32_t *count = handles_find((uintptr_t)kernel, SCOPE_KERNEL_ARGUMENT);
    if (count)
        handles_remove(count);
    recorder_unlock();
}
