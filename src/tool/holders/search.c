#include "tool/holders/search.h"

#include "shared/pile.h"
#include "tool/base/clock.h"
#include "tool/base/pattern.h"
#include "tool/holders/cycles.h"
#include "tool/holders/plans.h"
#include "tool/holders/roots.h"
#include "tool/holders/source.h"
#include "tool/holders/untyped.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BLOCKS = 1 << 20 };

/* A path that has less than this part of a site's blocks is a passing copy of them. */
enum { LEAST_SHARE = 8 };

struct holder_facts {
    struct native_holder words;
    bool has_steps, is_untyped;
    Dwarf_Die declaration;
    uint32_t line;
};

/* Of one site. */
struct tally {
    uint32_t count, found;
    uint32_t newest; /* 1 + the index of its newest block that the program has been given */
    bool is_suspect, is_sampled;
};

struct search {
    struct images *images;
    struct native_question *question;
    const struct native_block *newest; /* the one that is being made, or NULL */
    uint32_t *site_of;                 /* by block: the index of its tally */
    struct tally *tallies;
    size_t site_count;
    struct key_index holder_numbers;
    struct holder_facts *holders;
    bool may_have_cycles;
    enum native_end end;
};

/* Returns 1 + the index of its holder. */
static uint32_t holder_of(struct search *search, struct path *path) {
    if (path->holder)
        return path->holder;
    const struct path_root *root = path->root;
    struct holder_facts facts = {.words = {.root = root->type, .lacks_types = root->lacks_types},
                                 .declaration = root->declaration,
                                 .line = root->line};
    struct native_holder *words = &facts.words;
    path_start(words->path, sizeof words->path, root->name);
    size_t root_length = strlen(words->path);
    path_pack(path, words->path, sizeof words->path);
    snprintf(words->detail, sizeof words->detail, "%s", root->function);
    facts.has_steps = words->path[root_length];
    bool has_items = strchr(words->path, 1 + STEP_ITEM);
    facts.is_untyped = path->type == PATH_UNTYPED;
    words->cause = has_items || facts.is_untyped ? CAUSE_CONTAINER : CAUSE_VARIABLE;
    words->cause = root->type == ROOT_CYCLE ? CAUSE_SHARED_CYCLE : words->cause;

    size_t number = 0;
    if (key_index_add_new(&search->holder_numbers,
                          key_with_text(key_with_text(root->type, words->path), words->detail),
                          &number)) {
        search->holders = memory_grow(search->holders, number, sizeof facts);
        search->holders[number] = facts;
    }
    return path->holder = (uint32_t)number + 1;
}

/* Counts by a site and a holder. */
struct counts {
    struct key_index keys;
    uint32_t *counts;
};

static uint32_t *count_of(struct counts *counts, uint32_t site, uint32_t holder) {
    size_t number = 0;
    if (key_index_add_new(&counts->keys, key_with_number(site, holder), &number)) {
        counts->counts = memory_grow(counts->counts, number, sizeof *counts->counts);
        counts->counts[number] = 0;
    }
    return &counts->counts[number];
}

static void counts_free(struct counts *counts) {
    key_index_free(&counts->keys);
    free(counts->counts);
}

/* Of the paths to a block the first wins, unless a later one has twice as much of its site. One
 * with types, and one to its start, always win over one without. */
static uint32_t *choose_holders(struct search *search, struct walk *walk) {
    uint32_t *holders = memory_alloc(search->question->block_count, sizeof *holders);
    uint64_t *ranks = memory_alloc(search->question->block_count, sizeof *ranks);
    struct counts counts = {0};
    struct key_index seen = {0};
    for (struct hit *hit = walk->hits; hit < walk->hits + walk->hit_count; hit++) {
        uint32_t holder = hit->path ? holder_of(search, hit->path) : 0;
        if (holder && key_index_add_new(&seen, key_with_number(holder, hit->block), NULL))
            ++*count_of(&counts, search->site_of[hit->block], holder);
    }
    for (struct hit *hit = walk->hits; hit < walk->hits + walk->hit_count; hit++) {
        if (!hit->path)
            continue;
        uint64_t rank = *count_of(&counts, search->site_of[hit->block], hit->path->holder);
        rank <<= (hit->path->type == PATH_UNTYPED ? 0 : 20) + (hit->is_inside ? 0 : 2);
        if (rank >= 2 * ranks[hit->block]) {
            ranks[hit->block] = rank;
            holders[hit->block] = hit->path->holder;
        }
    }
    counts_free(&counts);
    key_index_free(&seen);
    free(ranks);
    return holders;
}

static void count_found(struct search *search, const uint32_t *holders) {
    for (size_t i = 0; i < search->site_count; i++)
        search->tallies[i].count = search->tallies[i].found = 0;
    for (size_t i = 0; i < search->question->block_count; i++) {
        struct tally *tally = &search->tallies[search->site_of[i]];
        bool is_missed_temporary = !holders[i] && search->question->blocks[i].is_temporary;
        tally->count += holders[i] != NATIVE_LEFT_OUT && !is_missed_temporary;
        tally->found += holders[i] && holders[i] != NATIVE_LEFT_OUT;
    }
}

/* Whether each pile has mostly been found, whatever lies on top. At exit, every block counts. */
static bool is_satisfied(struct search *search, const struct walk *walk) {
    uint32_t *is_found = memory_alloc(search->question->block_count, sizeof *is_found);
    for (size_t i = 0; i < walk->hit_count; i++)
        is_found[walk->hits[i].block] |=
            walk->hits[i].path && !search->question->blocks[walk->hits[i].block].is_temporary;
    count_found(search, is_found);
    free(is_found);
    for (const struct tally *tally = search->tallies; tally < search->tallies + search->site_count;
         tally++)
        if (search->question->is_at_exit ? tally->found < tally->count
                                         : tally->is_suspect && 4 * tally->found < 3 * tally->count)
            return false;
    return true;
}

/* Blocks that are lost would otherwise cost a large program its whole limit, each time. Returns
 * whether it came to their ends. */
static bool try_large_containers(struct walk *walk) {
    int64_t deadline = walk->deadline;
    walk->deadline = now_ns() + (deadline - now_ns()) / 8;
    walk_run(walk, ROUND_UNLIKELY);
    bool is_done = !walk->is_late;
    walk->deadline = deadline;
    walk->is_late = false;
    return is_done;
}

/* Returns a holder for each block, or 0. */
static uint32_t *walk_once(struct search *search, int64_t deadline, enum native_end *end) {
    struct walk walk = {search->images, search->question, .deadline = deadline};
    target_forget(search->images->target);
    bool has_seen_all = roots_add(&walk);
    walk_run(&walk, ROUND_BORROWED);
    if (!is_satisfied(search, &walk))
        walk_run(&walk, ROUND_GUESSED);
    if (!walk.is_late && !is_satisfied(search, &walk))
        has_seen_all &= try_large_containers(&walk);
    if (!search->question->is_at_exit)
        plans_match(&walk);
    if (search->may_have_cycles && !walk.is_late && !is_satisfied(search, &walk)) {
        size_t hit_count = walk.hit_count;
        cycles_find(&walk);
        search->may_have_cycles = walk.hit_count > hit_count;
    }
    if (!search->question->is_at_exit && !walk.is_late && !is_satisfied(search, &walk))
        has_seen_all &= untyped_follow_leads(&walk, search->newest);
    uint32_t *holders = choose_holders(search, &walk);
    *end = has_seen_all && !search->question->is_at_exit ? NATIVE_EXHAUSTIVE : NATIVE_FINISHED;
    *end = walk.is_late ? NATIVE_STOPPED : *end;
    walk_free(&walk);
    return holders;
}

/* Other threads run on, so a block has a holder only if two walks agree. */
static uint32_t *walk_twice(struct search *search) {
    int64_t start = now_ns();
    int64_t time = search->question->deadline_ns - start;
    search->may_have_cycles = !search->question->is_at_exit;
    uint32_t *holders = walk_once(search, start + time / 4 * 3, &search->end);
    if (search->question->is_at_exit || now_ns() - start > time / 4)
        return holders;
    enum native_end end = NATIVE_FAILED;
    uint32_t *again = walk_once(search, start + time / 4 * 3, &end);
    for (size_t i = 0; end != NATIVE_STOPPED && i < search->question->block_count; i++)
        if (holders[i] != again[i]) {
            holders[i] = NATIVE_LEFT_OUT;
            search->end = search->end == NATIVE_EXHAUSTIVE ? NATIVE_FINISHED : search->end;
        }
    free(again);
    return holders;
}

static bool is_bare_local(const struct holder_facts *facts) {
    return facts->words.root == ROOT_LOCAL && !facts->has_steps;
}

/* Whether a variable was there for the earlier blocks too. CUDA stores a new block before we look,
 * so that any new object has it, and only a loop below a local's declaration tells them apart. */
static bool has_lasted(struct holder_facts facts, bool has_earlier_block) {
    if (!facts.declaration.addr)
        return true;
    uint64_t line = die_number(&facts.declaration, DW_AT_decl_line);
    if (has_earlier_block && facts.words.root == ROOT_LOCAL && facts.has_steps &&
        line != facts.line)
        return true;
    return source_matches(&facts.declaration, line + 1, facts.line,
                          PATTERNS("for (", "for(", "while (", "while(", "do {"));
}

/* A single variable has the site's newest block, and nothing has any of the others. */
static bool is_overwritten(const struct search *search, const uint32_t *holders, size_t block) {
    const struct tally *tally = &search->tallies[search->site_of[block]];
    const struct holder_facts *facts = &search->holders[holders[block] - 1];
    bool is_being_made = &search->question->blocks[block] == search->newest;
    return (tally->newest == block + 1 || is_being_made) && tally->found == 1 &&
           tally->count >= (search->question->is_at_exit ? 2 : PILE_LEAST / 2) &&
           search->end != NATIVE_STOPPED &&
           (!is_bare_local(facts) || search->end == NATIVE_EXHAUSTIVE) &&
           has_lasted(*facts, !is_being_made);
}

/* The same variable in another role, which it need not have for every site. */
static uint32_t recast(struct search *search, uint32_t holder, enum cause cause, bool is_minority) {
    size_t number = 0;
    if (key_index_add_new(&search->holder_numbers, key_with_number(cause, holder), &number)) {
        search->holders = memory_grow(search->holders, number, sizeof *search->holders);
        search->holders[number] = search->holders[holder - 1];
        search->holders[number].words.cause = cause;
        search->holders[number].words.is_minority = is_minority;
    }
    return (uint32_t)number + 1;
}

static const struct holder_facts *facts_of(const struct search *search, uint32_t holder) {
    return holder && holder != NATIVE_LEFT_OUT ? &search->holders[holder - 1] : NULL;
}

/* The stack and the heap are full of stale copies of the last few handles. */
static void drop_stale_words(const struct search *search, struct counts *counts,
                             uint32_t *holders) {
    for (size_t i = 0; i < search->question->block_count; i++) {
        const struct holder_facts *facts = facts_of(search, holders[i]);
        if (facts && facts->is_untyped &&
            *count_of(counts, search->site_of[i], holders[i]) < PILE_LEAST / 2)
            holders[i] = 0;
        if (!holders[i] && &search->question->blocks[i] == search->newest)
            holders[i] = NATIVE_LEFT_OUT;
    }
}

/* While the program runs, a plain local has a block only in passing, as has a single variable
 * beside a pile. */
static void judge_variables(struct search *search, struct counts *counts, uint32_t *holders) {
    count_found(search, holders);
    for (size_t i = 0; i < search->question->block_count; i++) {
        const struct holder_facts *facts = facts_of(search, holders[i]);
        if (!facts || facts->words.cause != CAUSE_VARIABLE)
            continue;
        uint32_t of_site = search->tallies[search->site_of[i]].count;
        uint32_t own = *count_of(counts, search->site_of[i], holders[i]);
        if (is_overwritten(search, holders, i))
            holders[i] = recast(search, holders[i], CAUSE_OVERWRITTEN, false);
        else if (!search->question->is_at_exit &&
                 (is_bare_local(facts) || LEAST_SHARE * own <= of_site + 1))
            holders[i] = NATIVE_LEFT_OUT;
    }
}

/* A site has holders only if they have half of its blocks. Otherwise those are lost, and a name
 * would mislead. A search that was stopped, or that read part of the heap for cycles, may just not
 * have come to the others. What a container has is still no part of the loss, and shows that an
 * earlier search was wrong to name it. */
static void drop_minorities(struct search *search, uint32_t *holders) {
    count_found(search, holders);
    for (size_t i = 0; i < search->question->block_count && search->end != NATIVE_STOPPED; i++) {
        const struct holder_facts *facts = facts_of(search, holders[i]);
        struct tally *tally = &search->tallies[search->site_of[i]];
        if (!facts || facts->words.cause == CAUSE_OVERWRITTEN || 2 * tally->found >= tally->count)
            continue;
        bool is_container = facts->words.cause == CAUSE_CONTAINER && !facts->is_untyped;
        bool is_cycle = facts->words.cause == CAUSE_SHARED_CYCLE;
        tally->is_sampled |= is_cycle || (is_container && search->question->is_at_exit);
        if (is_container)
            holders[i] = recast(search, holders[i], CAUSE_CONTAINER, true);
        else if (!is_cycle)
            holders[i] = 0;
    }
}

static void judge_holders(struct search *search, uint32_t *holders) {
    struct counts counts = {0};
    for (size_t i = 0; i < search->question->block_count; i++)
        ++*count_of(&counts, search->site_of[i], holders[i]);
    drop_stale_words(search, &counts, holders);
    judge_variables(search, &counts, holders);
    drop_minorities(search, holders);
    counts_free(&counts);
    /* Most locals have gone by the exit, so to find nothing then is no news. */
    count_found(search, holders);
    for (size_t i = 0; i < search->question->block_count; i++) {
        const struct tally *tally = &search->tallies[search->site_of[i]];
        if (!holders[i] && (tally->is_sampled || (search->question->is_at_exit && !tally->found)))
            holders[i] = NATIVE_LEFT_OUT;
    }
}

static struct text pack_answer(const struct search *search, const uint32_t *holders) {
    size_t count = search->question->block_count;
    struct native_answer *answer = memory_alloc(1, native_answer_size(NATIVE_MOST_HOLDERS, count));
    uint16_t *renumbered = memory_alloc(search->holder_numbers.count + 1, sizeof *renumbered);
    uint16_t *numbers = memory_alloc(count, sizeof *numbers);
    answer->end = search->end;
    for (size_t i = 0; i < count; i++) {
        uint32_t holder = holders[i] == NATIVE_LEFT_OUT ? 0 : holders[i];
        if (holder && !renumbered[holder] && answer->holder_count < NATIVE_MOST_HOLDERS) {
            answer->holders[answer->holder_count] = search->holders[holder - 1].words;
            renumbered[holder] = (uint16_t)++answer->holder_count;
        }
        numbers[i] = holders[i] && !renumbered[holder] ? NATIVE_LEFT_OUT : renumbered[holder];
    }
    memcpy(answer->holders + answer->holder_count, numbers, count * sizeof *numbers);
    free(renumbered);
    free(numbers);
    return (struct text){(char *)answer, native_answer_size(answer->holder_count, count)};
}

static void list_sites(struct search *search) {
    const struct native_block *blocks = search->question->blocks;
    size_t count = search->question->block_count;
    struct key_index sites = {0};
    for (size_t i = 0; i < count && !search->question->is_at_exit; i++)
        if (blocks[i].serial == search->question->newest_serial)
            search->newest = &blocks[i];
    search->site_of = memory_alloc(count, sizeof *search->site_of);
    search->tallies = memory_alloc(count, sizeof *search->tallies);
    for (size_t i = 0; i < count; i++) {
        search->site_of[i] = (uint32_t)key_index_add(&sites, key_with_number(0, blocks[i].site));
        struct tally *tally = &search->tallies[search->site_of[i]];
        tally->is_suspect |= blocks[i].is_suspect;
        if (&blocks[i] != search->newest &&
            (!tally->newest || blocks[i].serial > blocks[tally->newest - 1].serial))
            tally->newest = (uint32_t)i + 1;
    }
    search->site_count = sites.count;
    key_index_free(&sites);
}

/* The recorder may have stopped waiting, and used that memory for something else. */
static struct native_question *read_question(struct target *target, uint64_t address) {
    struct native_question *question = memory_alloc(1, sizeof *question);
    if (target_refresh(target) && target_read_once(target, address, question, sizeof *question) &&
        question->module_count <= NATIVE_MOST_MODULES &&
        question->thread_count <= NATIVE_MOST_THREADS && question->block_count <= MOST_BLOCKS) {
        size_t size = question->block_count * sizeof *question->blocks;
        question = memory_resize(question, sizeof *question + size);
        if (target_read_once(target, address + sizeof *question, question->blocks, size))
            return question;
    }
    free(question);
    return NULL;
}

struct text search_answer(struct images *images, uint64_t address) {
    struct search search = {.images = images, .question = read_question(images->target, address)};
    if (search.question) {
        images_update(images, search.question);
        roots_prepare(images);
    }
    struct text answer = {0};
    if (search.question && search.question->block_count &&
        now_ns() < search.question->deadline_ns) {
        list_sites(&search);
        uint32_t *holders = walk_twice(&search);
        judge_holders(&search, holders);
        answer = pack_answer(&search, holders);
        free(holders);
    } else {
        answer = (struct text){memory_alloc(1, native_answer_size(0, 0)), native_answer_size(0, 0)};
    }
    target_forget(images->target);
    key_index_free(&search.holder_numbers);
    free(search.holders);
    free(search.tallies);
    free(search.site_of);
    free(search.question);
    return answer;
}
