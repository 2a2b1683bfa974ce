#include "tool/trend/rise.h"

#include "shared/pile.h"
#include "tool/model/history.h"
#include "tool/model/sites.h"
#include "tool/trend/climb.h"
#include "tool/trend/extent.h"
#include "tool/trend/floor.h"

#include <sys/param.h>

enum { FEWEST_ROUNDS = 3 };

enum use use_of_block(const struct lifetime *block, uint64_t end) {
    if (2 * block->used > block->born + end)
        return USE_AGAIN;
    return block->is_unseen ? USE_UNKNOWN : USE_STALE;
}

bool was_used_again(const struct lifetime *block, uint64_t start, uint64_t end) {
    return use_of_block(block, end) == USE_AGAIN && block->used - block->born > (end - start) / 4;
}

/* The newer half has had no time to show. */
static uint64_t weight_of_use(const struct lifetime *blocks, size_t count, uint64_t end,
                              enum use use) {
    uint64_t all = lifetimes_sum(blocks, count).count, weight = 0;
    for (uint64_t i = 0, seen = 0; i < count && 2 * seen < all; seen += blocks[i++].size.count)
        weight += use_of_block(&blocks[i], end) == use ? weight_of(blocks[i].size) : 0;
    return weight;
}

enum use use_of_pile(const struct lifetime *blocks, size_t count, uint64_t end) {
    uint64_t stale = weight_of_use(blocks, count, end, USE_STALE);
    uint64_t used = weight_of_use(blocks, count, end, USE_AGAIN);
    uint64_t unknown = weight_of_use(blocks, count, end, USE_UNKNOWN);
    if (stale > used + unknown)
        return USE_STALE;
    return used && used >= stale + unknown / 2 ? USE_AGAIN : USE_UNKNOWN;
}

/* The longest may lie between two set-ups. */
static uint64_t second_longest_gap(struct rise rise) {
    uint64_t longest = 0, second = 0;
    for (size_t i = 1; i < rise.count; i++) {
        uint64_t gap = rise.blocks[i].born - rise.blocks[i - 1].born;
        second = MAX(second, MIN(gap, longest));
        longest = MAX(longest, gap);
    }
    return second;
}

struct rise without_previous_result(struct rise rise) {
    size_t count = 1;
    while (count < rise.count && rise.blocks[count].died == rise.blocks->died)
        count++;
    struct rise next = rise;
    next.blocks += count;
    next.count -= count;
    bool is_replaced =
        next.count >= PILE_LEAST && next.blocks[next.count / 2].died > rise.blocks->died &&
        use_of_pile(rise.blocks, count, rise.blocks[count - 1].born) == USE_AGAIN &&
        use_of_pile(next.blocks, next.count, next.blocks[next.count - 1].born) == USE_AGAIN;
    return is_replaced ? next : rise;
}

uint64_t pause_between_epochs(struct rise rise) {
    uint64_t span = rise.blocks[rise.count - 1].born - rise.blocks->born;
    uint64_t longest = 0, pauses = 0, first = 0;
    for (size_t i = 1; i < rise.count; i++) {
        uint64_t gap = rise.blocks[i].born - rise.blocks[i - 1].born;
        longest = MAX(longest, gap);
        if (gap > span / SET_UP_SHARE && !pauses++)
            first = lifetimes_sum(rise.blocks, i).count;
    }
    uint64_t later = lifetimes_sum(rise.blocks, rise.count).count - first;
    return first >= PILE_LEAST && 2 * later >= pauses * first ? longest : 0;
}

/* The first of the blocks with which the floor kept rising until `end`; or their count. A rise that
 * begins late must be as steep as all that came before, since a short stretch always looks even. */
static size_t start_of_rise(struct rise old, uint64_t end) {
    uint64_t set_up_end = old.blocks->born + (end - old.blocks->born) / SET_UP_SHARE;
    for (size_t first = 0; count_rounds(old.blocks + first, old.count - first) >= PILE_LEAST;) {
        uint64_t from = old.blocks[first].born, span = end - from;
        uint64_t floors[SLICES + 1] = {floor_at(old, from + span / SET_UP_SHARE)};
        for (size_t i = 1; i <= SLICES; i++)
            floors[i] = floor_at(old, from + span * i / SLICES);
        uint64_t set_up = MIN(from, set_up_end);
        double before = (double)(floor_at(old, from) - floor_at(old, set_up));
        double gain = (double)(floors[SLICES] - floor_at(old, from));
        if (keeps_rising(floors) && gain * (double)(from - set_up) >= before * (double)span)
            return first;
        first = born_by(old, from + span / 2);
    }
    /* Only hits slow a cache. Stale blocks may come unevenly, so a pause of two gaps is none. The
     * set-up counts as one round. */
    size_t first = last_born_by(old, set_up_end);
    uint64_t rounds = count_rounds(old.blocks + first, old.count - first);
    if (rounds < FEWEST_ROUNDS || use_of_pile(old.blocks, old.count, end) != USE_STALE)
        return old.count;
    uint64_t span = old.blocks[old.count - 1].born - set_up_end;
    span += 2 * MAX(span / (rounds - 1), second_longest_gap(from_block(old, first)));
    return rise_is_recent(0, (double)span, (double)(end - set_up_end)) ? first : old.count;
}

static size_t first_idle(struct rise rise, uint64_t now) {
    size_t idle = 0;
    while (idle < rise.count && use_of_block(&rise.blocks[idle], now) == USE_AGAIN)
        idle++;
    return idle;
}

/* The rise among the blocks from `first` on, if it is stale. Otherwise it has no blocks. */
static struct rise stale_rise_from(struct rise old, size_t first, uint64_t end, uint64_t now) {
    struct rise later = from_block(old, first + start_of_rise(from_block(old, first), end));
    return use_of_pile(later.blocks, later.count, now) == USE_STALE ? later : (struct rise){0};
}

/* Data may have come first, and be in use while the same line leaks. But if a quarter of the later
 * blocks get hits too, they are the rare entries of a cache that is in use. */
static size_t start_after_data(struct rise old, size_t start, uint64_t end, uint64_t now) {
    size_t idle = first_idle(old, now);
    if (!idle || idle == old.count)
        return start;
    struct rise later = stale_rise_from(old, idle, end, now);
    bool is_cache = 3 * weight_of_use(later.blocks, later.count, now, USE_AGAIN) >
                        weight_of_use(later.blocks, later.count, now, USE_STALE) &&
                    use_of_pile(old.blocks, old.count, now) == USE_AGAIN;
    return later.count && !is_cache ? old.count - later.count : start;
}

uint64_t old_until(const struct lives *lives, uint64_t longest) {
    return lives->last_work - MIN(lives->has_replaced ? longest + 1 : 0, lives->last_work);
}

struct rise pile_of_old_blocks(struct report *report, const struct lives *lives, struct history row,
                               uint64_t end) {
    struct rise old = all_blocks(lives, SHAPE_PILES_UP);
    old.count = born_by(old, end);
    size_t start = start_of_rise(old, end);
    /* A cache does not level off while entries keep coming that get no hit. */
    size_t halfway = last_born_by(old, old.blocks->born / 2 + end / 2);
    old.is_slowing =
        start == old.count && !stale_rise_from(old, halfway, end, lives->last_work).count;
    /* Where nothing was ever released, every block counts, however they came. */
    if (!lives->has_replaced)
        start = count_rounds(old.blocks, old.count) >= FEWEST_ROUNDS ? 0 : old.count;
    size_t with_data = start;
    start = start_after_data(old, start, end, lives->last_work);
    /* The last few entries of a cache have had no hit yet, and each may be of several blocks. */
    uint64_t rounds = start == with_data ? count_rounds(old.blocks + start, old.count - start)
                                         : count_bursts(old.blocks + start, old.count - start);
    old.shape = rounds < PILE_LEAST ? SHAPE_FEW_ROUNDS : SHAPE_PILES_UP;
    return start < old.count ? extent_of_pile(report, lives, row, old, start)
                             : (struct rise){.shape = SHAPE_FLAT};
}

/* Whether more events followed its time above half of its top than the whole rise and fall took. */
static struct rise fall_of(struct report *report, struct history row) {
    struct amount top = history_greatest(&row);
    uint64_t while_high = 0, since = 0;
    for (const struct bucket *bucket = row.buckets; bucket < row.buckets + row.count; bucket++) {
        since += bucket->events;
        if (bucket->max_count > top.count / 2) {
            while_high += while_high ? since : bucket->events;
            since = 0;
        }
    }
    if (top.count < PILE_LEAST || since < while_high + top.count / 2)
        return (struct rise){.shape = SHAPE_FLAT};
    struct lifetime *gone = report_alloc(report, 1, sizeof *gone);
    *gone = (struct lifetime){.size = top, .time = row.buckets->first, .is_unseen = true};
    return (struct rise){.shape = SHAPE_FELL_BACK, .blocks = gone, .count = 1};
}

/* The work may stop while the line goes on, as when a queue's reader is stuck. Then no block gets
 * old. This is whether the last few rounds left twice as many blocks as it ever had, all idle. */
static bool has_outrun_the_work(struct rise all, struct history row, uint64_t now) {
    size_t first = all.count - 1;
    for (size_t rounds = 1; first; first--) {
        rounds += all.blocks[first - 1].born != all.blocks[first].born;
        if (rounds == PILE_LEAST)
            break;
    }
    struct rise last = from_block(all, first);
    row = history_between(row, 0, last.blocks->time);
    return lifetimes_sum(last.blocks, last.count).count >=
               2 * history_greatest(&row).count + PILE_LEAST &&
           use_of_pile(last.blocks, last.count, now) != USE_AGAIN;
}

static struct rise from_first_idle(struct rise all, uint64_t now) {
    struct rise idle = from_block(all, first_idle(all, now));
    bool has_rounds = count_rounds(idle.blocks, idle.count) >= FEWEST_ROUNDS;
    idle.shape = has_rounds ? SHAPE_FEW_ROUNDS : SHAPE_IN_ONE_GO;
    return idle;
}

/* A container that copies its items as it grows releases the old ones last. */
static struct rise without_originals(struct rise all, uint64_t now) {
    while (all.count > 1 && !all.blocks->is_live && all.blocks->died <= now + 1 &&
           all.blocks->died < all.blocks[all.count - 1].died)
        all = from_block(all, 1);
    return all;
}

struct rise rise_of(struct report *report, const struct lives *lives,
                    const struct history *history) {
    struct rise all = all_blocks(lives, SHAPE_FLAT);
    if (!lives->count)
        return all;
    struct history whole = history_in_one_row(report, history);
    struct history row = history_between(whole, 0, lives->last);
    struct amount now = lifetimes_sum(all.blocks, all.count);
    uint64_t span = lives->last_work - all.blocks->born;
    bool is_short = 2 * lives->longest_replaced > span;
    enum precedent precedent = is_short ? precedent_of(row, lives, now, span) : IS_USUAL;
    /* A cache that replaces its oldest blocks too is full. A few are left from when it filled. */
    bool is_full = is_short && precedent == IS_USUAL;
    if (is_full && !has_new_top(row, now))
        return fall_of(report, whole);
    /* A burst has many events and no work. It must not outweigh blocks that span most of that. */
    bool spans_most = 2 * all.blocks->born < lives->first_work + lives->last_work;
    struct history rising = history_between(row, spans_most ? all.blocks->time : 0, lives->last);
    enum measure bytes = all.blocks[all.count - 1].is_live ? BYTES_WHILE_ANY : BYTES;
    bool gains_blocks = lives->has_replaced && gain_of_floor(rising, COUNT) >= PILE_LEAST;
    bool gains_bytes =
        lives->has_replaced && gain_of_floor(rising, bytes) >= MAX(report->min_leak, 1);
    struct rise pile =
        pile_of_old_blocks(report, lives, row, old_until(lives, lives->longest_replaced));
    /* Much that was there when its oldest block was made has gone since, as from a queue. */
    bool is_backlog =
        weight_of(history_least(history_between(row, all.blocks->time, lives->last))) >
        weight_of(now) / 4;
    /* One long life would keep most later blocks young. */
    bool gains = gains_blocks || gains_bytes;
    if ((precedent == FOLLOWS_A_BURST ||
         (pile.shape != SHAPE_PILES_UP && (precedent != IS_USUAL || gains))) &&
        !is_backlog) {
        pile = pile_of_old_blocks(report, lives, row,
                                  old_until(lives, MIN(lives->longest_replaced, span / 4)));
        pile.is_repeat = precedent == FOLLOWS_ITS_LIKE && !gains;
    }
    if (lives->has_replaced && pile.shape != SHAPE_PILES_UP &&
        has_outrun_the_work(all, row, lives->last_work))
        return from_first_idle(all, lives->last_work);
    if (pile.count)
        return is_full && gains ? within_the_floor(row, pile, now) : pile;
    if (gains_blocks) {
        all = without_originals(all, lives->last_work);
        all.shape = SHAPE_TURNS_OVER;
    } else if (gains_bytes) {
        all.shape = SHAPE_SWELLS;
    } else if (lives->has_replaced) {
        return fall_of(report, whole);
    } else if (now.count >= PILE_LEAST) {
        all.shape = SHAPE_IN_ONE_GO;
    }
    return all;
}
