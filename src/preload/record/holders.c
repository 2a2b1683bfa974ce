#include "preload/record/holders.h"

#include "preload/base/arena.h"
#include "preload/record/timeline.h"
#include "preload/record/watch.h"
#include "shared/pile.h"

/* With no work between, so many blocks are still worth a look: they may be garbage. */
enum { LEAST_WITHOUT_WORK = 32 };

/* Listing, sorting and storing a block take a fraction of this. The rest is for the search. */
enum { NS_PER_BLOCK = 2500 };

static holders_listener *_Atomic listeners[LANGUAGE_COUNT];
static uint32_t walk_count, cell_count; /* under the lock */
static _Atomic uint32_t announced_generation[LANGUAGE_COUNT];

/* Of the site for which the thread's `walk_count` was set. */
static THREAD_LOCAL enum language language_to_announce;
static THREAD_LOCAL bool announces_floor;

THREAD_LOCAL int holders_asked_collections;

void holders_count_collection(int change) {
    holders_asked_collections += change;
}

COLD void holders_note_collection(struct ledger_lives *lives) {
    if (lives->last_work > lives->collected_work)
        lives->earlier_collected_work = lives->collected_work;
    lives->collected_work = work_clock(ledger);
}

void holders_listen(enum language language, holders_listener *listener) {
    listeners[language] = listener;
}

enum language holders_language_of(const struct ledger_site *site) {
    const struct ledger_script_stack *stack = ledger_at(site->key.trace.script);
    if (!site->key.trace.script || stack->entry.size == sizeof *stack)
        return LANGUAGE_NATIVE;
    return ((const struct ledger_script_frame *)ledger_at(stack->frames[0]))->language;
}

static bool has_worked(const struct ledger_site *site) {
    return site->lives.last_work - site->lives.first_work >= PILE_LEAST - 1;
}

/* Python's libraries make their streams in one go. Those for CUDA keep modules by the hundred for
 * themselves, and an event or two for each array, while OpenCL's are handed to the program. */
static bool is_pile_without_size(const struct ledger_site *site) {
    enum kind kind = site->key.kind;
    return (kind == KIND_QUEUE || kind == KIND_CONTEXT || kind == KIND_STREAM ||
            kind == KIND_GRAPH || kind == KIND_GRAPH_EXEC || kind == KIND_PROGRAM ||
            kind == KIND_KERNEL ||
            (kind == KIND_EVENT && (api_traits[site->key.gpu_api].commands_make_events ||
                                    site->live_count > 2 * pools_count_blocks()))) &&
           site->live_count >= PILE_LEAST && has_worked(site);
}

static bool is_searched(const struct ledger_site *site, enum language language) {
    return listeners[language] && !site->segment_of && !ledger_is_set_apart(site->key.flags, 0) &&
           (site->live_bytes || language != LANGUAGE_PYTHON || is_pile_without_size(site));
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

void holders_note_death(const struct ledger_record *record) {
    struct ledger_note *note = ledger_at(record->kept_by);
    if (!note->lost_serial)
        note->lost_serial = site_of_record(record)->lives.newest_serial;
}

/* Beside a cache that is full, a leak may never double the count. */
static bool has_outgrown_search(const struct ledger_site *site) {
    const struct ledger_lives *lives = &site->lives;
    return site->live_count >= 2 * (uint64_t)site->walked_count ||
           (site->live_count >= site->walked_count + PILE_LEAST / 2 &&
            lives->last_work - site->walked_work > site->walked_work - lives->first_work);
}

static void note_search(struct ledger_site *site) {
    site->walked_count = (uint32_t)site->live_count;
    site->walked_work = site->lives.last_work;
}

OUT_OF_LINE void holders_note_birth(struct thread_state *thread, struct ledger_site *site) {
    uint64_t count = site->live_count;
    enum language language = holders_language_of(site);
    if (!thread || !is_searched(site, language) ||
        (language == LANGUAGE_NATIVE && count < PILE_LEAST / 2))
        return;
    if (site->allocations == 1 && comes_from_a_cell(site) && ++cell_count >= PILE_LEAST &&
        is_power_of_two(cell_count)) {
        thread->walk_count = cell_count;
    } else if (has_outgrown_search(site) &&
               count >= (has_worked(site) ? PILE_LEAST : LEAST_WITHOUT_WORK)) {
        note_search(site);
        thread->walk_count = count;
    } else if (announced_generation[language] != recorder_generation) {
        thread->walk_count = 1;
    }
    language_to_announce = language;
    announced_generation[language] = recorder_generation;
}

/* Earlier walks saw mostly its temporaries, so this one counts for more than they did. */
void holders_note_old_block(struct thread_state *thread, struct ledger_site *site) {
    if (++site->old_count >= PILE_LEAST / 2 && is_power_of_two(site->old_count) &&
        site->lives.longest_replaced && thread && is_searched(site, holders_language_of(site))) {
        thread->walk_count = 2 * site->lives.top_count;
        language_to_announce = holders_language_of(site);
        announces_floor = true;
    }
}

/* Memory that has run out may be any language's. */
COLD void holders_announce(struct thread_state *thread, bool has_failed) {
    uint64_t count = thread->walk_count;
    enum walk_reason reason = announces_floor ? WALK_FOR_FLOOR
                              : count > 1     ? WALK_FOR_PILE
                                              : WALK_NOT_YET;
    announces_floor = false;
    thread->walk_count = 0;
    for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
        holders_listener *listener = listeners[language];
        bool has_blocks = announced_generation[language] == recorder_generation;
        if (listener && (has_failed ? has_blocks : language == language_to_announce))
            listener(language, has_failed ? WALK_FOR_FAILURE : reason, count);
    }
}

void holders_announce_peak(enum language language, uint64_t bytes) {
    holders_listener *listener = listeners[language];
    if (listener)
        listener(language, WALK_FOR_PEAK, bytes);
}

struct listing {
    struct live_blocks blocks;
    size_t room;
    uint64_t since_serial;
};

static void add_block(struct ledger_record *record, void *context) {
    struct listing *listing = context;
    const struct ledger_site *site = ledger_at(record->site);
    enum language language = listing->blocks.language;
    if (holders_language_of(site) != language || site->segment_of || !record->references ||
        record->serial < listing->since_serial ||
        ledger_is_set_apart(site->key.flags, record->flags) ||
        (language == LANGUAGE_PYTHON && !record->bytes && !is_pile_without_size(site)) ||
        scope_has(record->scope, IS_SMALL_NUMBER))
        return;
    bool has_inside =
        (record->bytes && (site->key.kind == KIND_SVM || site->key.kind == KIND_USM)) ||
        (!api_traits[site->key.gpu_api].has_buffer_handles &&
         (site->total || scope_has(record->scope, IS_ALLOCATED_ADDRESS)));
    struct range range = {.start = record->handle,
                          .end = record->handle + (has_inside ? record->bytes : 1)};
    /* An array has the address of virtual memory, where the code that made it has the handle. */
    if (language == LANGUAGE_PYTHON && record->flags & RECORD_MAPPED)
        range = range_of(record);
    uint64_t age = site->lives.last_work - record->born_work;
    if (listing->blocks.count == listing->room)
        listing->blocks.is_partial = true;
    else
        listing->blocks.items[listing->blocks.count++] = (struct live_block){
            .start = range.start,
            .end = range.end,
            .bytes = record->bytes,
            .serial = record->serial,
            .record = ledger_ref_of(record),
            .site = record->site,
            .is_pooled = site->total,
            .is_young = age <= 2 * site->lives.longest_replaced && site->lives.longest_replaced,
            .is_suspect = listing->since_serial || site->live_count >= PILE_LEAST ||
                          (site->live_count <= 2 && comes_from_a_cell(site)),
        };
}

/* Each pass over the blocks has a number of its own. */
static void tally(const struct live_block *block, uint32_t pass, bool is_found) {
    struct ledger_site *site = ledger_at(block->site);
    if (site->tally.walk != pass)
        memset(&site->tally, 0, sizeof site->tally);
    if (block->serial != site->lives.newest_serial && block->serial > site->tally.next_newest)
        site->tally.next_newest = block->serial;
    site->tally.walk = pass;
    site->tally.searched += is_found || !block->is_temporary;
    site->tally.found += is_found;
    site->tally.ending += block->is_ending;
}

/* A search for many temporaries would be long, and those that it missed would outnumber the holder
 * of the older blocks beneath them. */
static void mark_temporaries(struct live_blocks blocks) {
    uint32_t pass = ++walk_count;
    for (size_t i = 0; i < blocks.count; i++)
        tally(&blocks.items[i], pass, !blocks.items[i].is_young);
    for (struct live_block *block = blocks.items; block < blocks.items + blocks.count; block++) {
        const struct ledger_site *site = ledger_at(block->site);
        uint32_t old = site->tally.found;
        block->is_temporary =
            block->is_young && old >= PILE_LEAST / 2 && site->tally.searched - old >= old / 2;
        block->is_suspect &= !block->is_temporary;
    }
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

/* A heap sort, since qsort calls malloc. Returns whether it finished. */
static bool sort_by_address(struct live_block *items, size_t count, struct deadline *deadline) {
    for (size_t at = count / 2; at-- > 0 && !deadline_has_passed(deadline);)
        sift_down(items, at, count);
    while (count > 1 && !deadline_has_passed(deadline)) {
        struct live_block largest = items[0];
        items[0] = items[--count];
        items[count] = largest;
        sift_down(items, 0, count);
    }
    return count <= 1;
}

static struct live_blocks list_blocks(struct listing listing, uint64_t limit_ns) {
    uint64_t start = clock_exact();
    struct deadline to_list = {.ns = start + limit_ns / 4};
    struct deadline to_sort = {.ns = start + limit_ns / 2};
    struct live_blocks *blocks = &listing.blocks;
    size_t most = limit_ns / NS_PER_BLOCK;
    blocks->mapped_bytes = most * sizeof *blocks->items;
    blocks->items = pages_resize(NULL, 0, blocks->mapped_bytes);
    listing.room = blocks->items ? most : 0;
    recorder_lock();
    records_visit_until(add_block, &listing, &to_list);
    if (!blocks->is_at_exit && !blocks->is_for_peak && !listing.since_serial)
        mark_temporaries(*blocks);
    recorder_unlock();
    if (!sort_by_address(blocks->items, blocks->count, &to_sort))
        blocks->count = 0;
    blocks->is_partial |= to_list.has_passed || to_sort.has_passed;
    return *blocks;
}

struct live_blocks holders_list_blocks(enum language language, uint64_t since_serial,
                                       uint64_t limit_ns) {
    return list_blocks((struct listing){.blocks.language = language, .since_serial = since_serial},
                       limit_ns);
}

struct live_blocks holders_list_blocks_at_exit(enum language language, uint64_t limit_ns) {
    return list_blocks((struct listing){.blocks = {.language = language, .is_at_exit = true}},
                       limit_ns);
}

struct live_blocks holders_list_blocks_for_peak(enum language language, uint64_t limit_ns) {
    return list_blocks((struct listing){.blocks = {.language = language, .is_for_peak = true}},
                       limit_ns);
}

void holders_free_blocks(struct live_blocks blocks) {
    pages_free(blocks.items, blocks.mapped_bytes);
}

struct live_block *holders_find_block(struct live_blocks blocks, uint64_t address) {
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

bool holders_is_handle(uint64_t handle) {
    recorder_lock();
    bool is_handle = record_lookup_anywhere(handle);
    recorder_unlock();
    return is_handle;
}

/* Whether the walk that has just been tallied says more of the site than the one that is stored. */
static bool is_news(const struct ledger_site *site, enum walk_end end, bool is_at_exit) {
    if (!site->found_count)
        return true;
    if (site->found_count >= PILE_LEAST / 2 &&
        site->lives.ended_count + 2 * (uint64_t)site->tally.ending > site->live_count)
        return false;
    /* At exit the locals have gone. */
    if (end == WALK_STOPPED || is_at_exit)
        return site->tally.found >= site->found_count;
    return site->tally.found || end == WALK_EXHAUSTIVE;
}

/* Whether a variable is known to keep it, and not merely to lead there. */
static bool is_variables(struct holder_words words) {
    return words.root != ROOT_NATIVE && words.root != ROOT_CYCLE &&
           words.cause != CAUSE_OVERWRITTEN && !path_ends_with(words.path, STEP_UNTYPED, "");
}

static bool has_few_found(const struct ledger_site *site) {
    return site->tally.searched >= PILE_LEAST / 2 && 4 * site->tally.found <= site->tally.searched;
}

/* The newest block of all may still be on its way to the variable. */
static bool is_overwritten(const struct ledger_site *site, const struct live_block *block,
                           struct holder_words words, enum walk_end end) {
    return words.is_bare_handle && words.cause == CAUSE_VARIABLE && end != WALK_STOPPED &&
           block->serial >= site->tally.next_newest && has_few_found(site);
}

static void note_holder(const struct live_blocks *blocks, const struct live_block *block,
                        struct ledger_note_key key, struct holder_words words, uint32_t walk) {
    key.site = block->site;
    struct ledger_note *note = block->holder ? note_add(&key, 0) : NULL;
    if (!note)
        return;
    if (note->last_work != walk)
        note->count = note->bytes = 0;
    note->last_work = walk;
    note->last_serial = recorder.serial;
    note->bound = words.bound;
    note->length = words.length;
    note->language = (uint16_t)blocks->language;
    note->lacks_types = words.lacks_types;
    note->contents = (uint16_t)words.contents;
    note->is_bare_handle = words.is_bare_handle;
    note->is_in_array = words.is_in_array;
    note->is_librarys = words.is_librarys;
    timeline_note_holder(block->start, note);
    note->count++;
    note->bytes += block->bytes;
    struct ledger_record *record = ledger_at(block->record);
    if (!blocks->is_for_peak && record->serial == block->serial) {
        record->kept_by = ledger_ref_of(note);
        record->flags |= RECORD_FOUND;
    }
}

static void store(const struct live_blocks *blocks, const struct live_block *block,
                  struct ledger_note_key key, struct holder_words words, enum walk_end end) {
    struct ledger_site *site = ledger_at(block->site);
    uint32_t walk = site->tally.walk;
    if (block->holder && is_overwritten(site, block, words, end))
        key.fault = words.cause = CAUSE_OVERWRITTEN;
    site->held_at_exit += blocks->is_at_exit && block->holder && is_variables(words);
    if (block->holder && (words.is_minority || (block->is_far && has_few_found(site))))
        return;
    /* Sites that rise in step share one search. Python's may have stopped short of this one. */
    if (site->live_count > site->walked_count && site->walked_count &&
        (block->holder || blocks->language != LANGUAGE_PYTHON))
        note_search(site);
    if (!site->walked_count && site->live_count >= PILE_LEAST - 1 &&
        blocks->language != LANGUAGE_PYTHON)
        note_search(site);
    if (site->walk != walk && !is_news(site, end, blocks->is_at_exit))
        return;
    site->walk = walk;
    site->was_searched_fully = end == WALK_EXHAUSTIVE;
    site->searched_count = site->tally.searched;
    site->found_count = site->tally.found;
    site->counted_serial = site->found_count == site->live_count ? site->lives.newest_serial : 0;
    note_holder(blocks, block, key, words, walk);
}

void holders_store(struct live_blocks blocks, enum walk_end end,
                   struct holder_words (*describe)(uint32_t holder, void *context), void *context) {
    uint32_t described = 0;
    struct holder_words words = {0};
    struct ledger_note_key key = {.type = blocks.is_for_peak ? NOTE_KEPT_AT_PEAK : NOTE_KEPT_BY};
    recorder_lock();
    uint32_t walk = ++walk_count;
    for (size_t i = 0; i < blocks.count; i++)
        tally(&blocks.items[i], walk, blocks.items[i].holder);
    recorder_unlock();
    for (size_t i = 0; i < blocks.count; i++) {
        const struct live_block *block = &blocks.items[i];
        if (block->holder && block->holder != described) {
            words = describe(block->holder, context);
            key.text = record_string(words.path);
            key.api = *words.detail ? record_string(words.detail) : 0;
            key.fault = words.cause;
            key.error = (int32_t)words.root;
            described = block->holder;
        }
        recorder_lock();
        if (blocks.is_for_peak)
            note_holder(&blocks, block, key, words, walk);
        else
            store(&blocks, block, key, words, end);
        recorder_unlock();
    }
    if (end == WALK_STOPPED && !blocks.is_for_peak)
        record_notice(REMARK_WALK_CUT, NULL, 0);
}
