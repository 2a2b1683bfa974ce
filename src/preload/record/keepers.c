#include "preload/record/keepers.h"

#include "preload/base/arena.h"
#include "preload/record/state.h"
#include "shared/pile.h"

/* With no work between, so many blocks are still worth a look: they may be garbage. */
enum { LEAST_WITHOUT_WORK = 32 };

/* Sorting more would hold the exit up. */
enum { MOST_NATIVE_BLOCKS = 100000 };

static void (*_Atomic current_listener)(enum walk_reason, uint64_t);
static uint32_t walk_count, cell_count, announced_generation;

void keepers_listen(void (*listener)(enum walk_reason reason, uint64_t count)) {
    current_listener = listener;
}

static bool comes_from_a_cell(const struct ledger_site *site) {
    const struct ledger_script_stack *stack = ledger_at(site->key.trace.script);
    size_t count = (stack->entry.size - sizeof *stack) / sizeof *stack->frames;
    for (size_t i = 0; site->key.trace.script && i < count; i++) {
        const struct ledger_script_frame *frame = ledger_at(stack->frames[i]);
        const struct ledger_string *file = ledger_at(frame->file);
        if (frame->file && script_is_generated(file->text, file->entry.size - sizeof *file))
            return true;
    }
    return false;
}

static bool is_power_of_two(uint64_t number) {
    return !(number & (number - 1));
}

void keepers_note_rise(struct thread_state *thread, struct ledger_site *site, bool is_new_tooth) {
    uint64_t count = site->pile.top_count;
    if (!thread || !current_listener || !site->key.trace.script || !site->live_bytes ||
        site->segment_of)
        return;
    if (count == 1 && comes_from_a_cell(site) && ++cell_count >= PILE_LEAST_ROUNDS &&
        is_power_of_two(cell_count)) {
        thread->walk_count = cell_count;
    } else if (is_new_tooth && pile_is_sawtooth(&site->pile) &&
               site->pile.tooth_count >= 2 * (uint64_t)site->walked_teeth) {
        site->walked_teeth = site->pile.tooth_count;
        /* Earlier walks saw mostly its temporaries, so this one counts for more than they did. */
        thread->walk_count = 2 * count;
    } else if (count >= 2 * (uint64_t)site->walked_count &&
               (site->pile.rounds >= PILE_LEAST_ROUNDS || count >= LEAST_WITHOUT_WORK)) {
        site->walked_count = (uint32_t)count;
        thread->walk_count = count;
    } else if (announced_generation != recorder_generation) {
        thread->walk_count = 1;
    }
    announced_generation = recorder_generation;
}

COLD void keepers_announce(struct thread_state *thread, bool has_failed) {
    uint64_t count = thread->walk_count;
    thread->walk_count = 0;
    void (*listener)(enum walk_reason, uint64_t) = current_listener;
    if (listener)
        listener(has_failed ? WALK_FOR_FAILURE : count > 1 ? WALK_FOR_PILE : WALK_NOT_YET, count);
}

struct listing {
    struct live_blocks blocks;
    size_t room;
    bool of_scripts;
    uint64_t since_serial;
};

static void add_block(struct ledger_record *record, void *context) {
    struct listing *listing = context;
    const struct ledger_site *site = ledger_at(record->site);
    if (!site->key.trace.script == listing->of_scripts || site->segment_of || !record->references ||
        record->serial < listing->since_serial ||
        (!listing->since_serial && pile_has_in_a_tooth(&site->pile, record->serial)) ||
        ledger_is_set_apart(site->key.flags, record->flags) ||
        (listing->of_scripts && !record->bytes) || record->scope == SCOPE_DESCRIPTOR ||
        record->scope == SCOPE_CUDA_TEXTURE || record->scope == SCOPE_CUDA_SURFACE)
        return;
    bool has_inside =
        site->key.gpu_api == API_CUDA && (site->total || record->scope == SCOPE_CUDA_MEMORY);
    if (listing->blocks.count < listing->room)
        listing->blocks.items[listing->blocks.count] = (struct live_block){
            .start = record->handle,
            .end = record->handle + (has_inside ? record->bytes : 1),
            .bytes = record->bytes,
            .site = record->site,
            .is_suspect = listing->since_serial || site->live_count >= PILE_LEAST_ROUNDS ||
                          (site->live_count <= 2 && comes_from_a_cell(site)),
        };
    listing->blocks.count++;
}

static void sift_down(struct live_block *items, size_t at, size_t count) {
    for (size_t child = 0; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && items[child + 1].start > items[child].start;
        if (items[at].start >= items[child].start)
            return;
        struct live_block moved = items[at];
        items[at] = items[child];
        items[child] = moved;
    }
}

/* A heap sort, since qsort calls malloc. */
static void sort_by_address(struct live_block *items, size_t count) {
    for (size_t at = count / 2; at-- > 0;)
        sift_down(items, at, count);
    while (count-- > 1) {
        struct live_block largest = items[0];
        items[0] = items[count];
        items[count] = largest;
        sift_down(items, 0, count);
    }
}

static void visit_all(struct listing *listing) {
    listing->blocks.count = 0;
    recorder_lock();
    records_visit(add_block, listing);
    recorder_unlock();
}

struct live_blocks keepers_list_blocks(bool of_scripts, uint64_t since_serial) {
    struct listing listing = {.of_scripts = of_scripts, .since_serial = since_serial};
    visit_all(&listing);
    size_t size = listing.blocks.count * sizeof(struct live_block);
    void *items = size && listing.blocks.count <= (of_scripts ? SIZE_MAX : MOST_NATIVE_BLOCKS)
                      ? pages_resize(NULL, 0, size)
                      : NULL;
    if (!items)
        return (struct live_blocks){0};
    listing.blocks.items = items;
    listing.blocks.mapped_bytes = size;
    listing.room = listing.blocks.count;
    visit_all(&listing);
    if (listing.blocks.count > listing.room)
        listing.blocks.count = listing.room;
    sort_by_address(listing.blocks.items, listing.blocks.count);
    return listing.blocks;
}

void keepers_free_blocks(struct live_blocks blocks) {
    pages_free(blocks.items, blocks.mapped_bytes);
}

struct live_block *keepers_find_block(struct live_blocks blocks, uint64_t address) {
    size_t low = 0;
    size_t high = blocks.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (blocks.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < blocks.items[low - 1].end ? &blocks.items[low - 1] : NULL;
}

static void store(const struct live_block *block, struct ledger_note_key key, uint32_t walk) {
    struct ledger_site *site = ledger_at(block->site);
    if (site->walk && site->walk != walk && site->pile.top_count >= PILE_LEAST_ROUNDS &&
        2 * site->live_count <
            (pile_is_sawtooth(&site->pile) ? site->pile.teeth.highest.count : site->pile.top_count))
        return;
    key.site = block->site;
    struct ledger_note *note = note_add(&key, 0);
    if (!note)
        return;
    if (note->last_work != walk)
        note->count = note->bytes = 0;
    note->last_work = site->walk = walk;
    note->count++;
    note->bytes += block->bytes;
    if (site->live_count > site->walked_count && site->walked_count)
        site->walked_count = (uint32_t)site->live_count;
}

void keepers_store(struct live_blocks blocks,
                   struct keeper_words (*describe)(uint32_t keeper, void *context), void *context) {
    uint32_t walk = ++walk_count;
    uint32_t described = 0;
    struct ledger_note_key key = {.type = NOTE_KEPT_BY};
    for (const struct live_block *block = blocks.items; block < blocks.items + blocks.count;
         block++) {
        if (!block->keeper)
            continue;
        if (block->keeper != described) {
            struct keeper_words words = describe(block->keeper, context);
            key.text = record_string(words.path);
            key.api = *words.detail ? record_string(words.detail) : 0;
            key.fault = words.cause;
            described = block->keeper;
        }
        recorder_lock();
        store(block, key, walk);
        recorder_unlock();
    }
}
