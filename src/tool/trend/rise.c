#include "tool/trend/rise.h"

#include "shared/pile.h"
#include "tool/model/history.h"
#include "tool/model/sites.h"
#include "tool/trend/climb.h"
#include "tool/trend/extent.h"

#include <sys/param.h>

enum { SLICES = 8, FEWEST_ROUNDS = 3 };

enum use use_of_block(const struct lifetime *block, uint64_t end) {
    if (2 * block->used > block->born + end)
        return USE_AGAIN;
    return block->is_unseen ? USE_UNKNOWN : USE_STALE;
}

bool was_used_again(const struct lifetime *block, uint64_t start, uint64_t end) {
    return use_of_block(block, end) == USE_AGAIN && block->used - block->born > (end - start) / 4;
}

/* The newer half has had no time to show. */
enum use use_of_pile(const struct lifetime *blocks, size_t count, uint64_t end) {
    struct amount all = lifetimes_sum(blocks, count);
    uint64_t weights[USE_AGAIN + 1] = {0};
    for (uint64_t i = 0, seen = 0; i < count && 2 * seen < all.count;
         seen += blocks[i++].size.count)
        weights[use_of_block(&blocks[i], end)] += weight_of(blocks[i].size);
    if (weights[USE_STALE] > weights[USE_AGAIN] + weights[USE_UNKNOWN])
        return USE_STALE;
    return weights[USE_AGAIN] && weights[USE_AGAIN] >= weights[USE_STALE] + weights[USE_UNKNOWN] / 2
               ? USE_AGAIN
               : USE_UNKNOWN;
}

/* `floors` are those at the ends of the slices. */
static bool keeps_rising(const uint64_t floors[SLICES + 1]) {
    for (size_t i = 2; i <= SLICES; i++)
        if (floors[i] <= floors[i - 2])
            return false;
    return 2 * (floors[SLICES] - floors[SLICES / 2]) >= floors[SLICES / 2] - floors[0];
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
    size_t first = MAX(born_by(old, set_up_end), 1) - 1;
    uint64_t rounds = count_rounds(old.blocks + first, old.count - first);
    if (rounds < FEWEST_ROUNDS || use_of_pile(old.blocks, old.count, end) != USE_STALE)
        return old.count;
    uint64_t span = old.blocks[old.count - 1].born - set_up_end;
    span += 2 * MAX(span / (rounds - 1), second_longest_gap(from_block(old, first)));
    return rise_is_recent(0, (double)span, (double)(end - set_up_end)) ? first : old.count;
}

/* Data may have come first, and be in use while the same line leaks. */
static size_t start_after_data(struct rise old, size_t start, uint64_t end, uint64_t now) {
    size_t idle = 0;
    while (idle < old.count && use_of_block(&old.blocks[idle], now) == USE_AGAIN)
        idle++;
    if (!idle || idle == old.count)
        return start;
    struct rise later = from_block(old, idle + start_of_rise(from_block(old, idle), end));
    bool is_stale = use_of_pile(later.blocks, later.count, now) == USE_STALE;
    return is_stale ? old.count - later.count : start;
}

uint64_t old_until(const struct lives *lives, uint64_t longest) {
    return lives->last_work - MIN(lives->has_replaced ? longest + 1 : 0, lives->last_work);
}

struct rise pile_of_old_blocks(struct report *report, const struct lives *lives, struct history row,
                               uint64_t end) {
    struct rise old = all_blocks(lives, SHAPE_PILES_UP);
    old.count = born_by(old, end);
    size_t start = start_of_rise(old, end);
    old.is_slowing = start == old.count;
    /* Where nothing was ever released, every block counts, however they came. */
    if (!lives->has_replaced)
        start = count_rounds(old.blocks, old.count) >= FEWEST_ROUNDS ? 0 : old.count;
    start = start_after_data(old, start, end, lives->last_work);
    bool are_few = count_rounds(old.blocks + start, old.count - start) < PILE_LEAST;
    old.shape = are_few ? SHAPE_FEW_ROUNDS : SHAPE_PILES_UP;
    return start < old.count ? extent_of_pile(report, lives, row, old, start)
                             : (struct rise){.shape = SHAPE_FLAT};
}

/* A block that is released just before a larger one takes its place never raises the floor. */
enum measure { COUNT, BYTES, BYTES_WHILE_ANY };

static uint64_t floor_of(const struct bucket *bucket, enum measure measure) {
    if (measure == BYTES_WHILE_ANY && !bucket->min_bytes)
        return bucket->max_bytes ? bucket->max_bytes : UINT64_MAX;
    return measure == COUNT ? bucket->min_count : bucket->min_bytes;
}

/* How far the floor rose over the last `events` of a history, if it kept rising; or 0. */
static uint64_t gain_over(struct history row, enum measure measure, uint64_t events) {
    uint64_t floors[SLICES + 1], lowest = UINT64_MAX, passed = 0;
    for (size_t slice = SLICES + 1; slice-- > 0;) {
        while (row.count && passed * (SLICES + 1) < events * (SLICES + 1 - slice)) {
            const struct bucket *bucket = &row.buckets[--row.count];
            lowest = MIN(lowest, floor_of(bucket, measure));
            passed += bucket->events;
        }
        floors[slice] = lowest;
    }
    return events >= (uint64_t)SLICES * 2 && keeps_rising(floors) ? floors[SLICES] - floors[0] : 0;
}

/* A history's clock is its own events. The rise must take at least half of them, or the last of
 * several epochs would be one. Late, and small beside the rest, it may be a cache that still fills.
 */
static uint64_t gain_of_floor(struct history row, enum measure measure, bool is_full) {
    uint64_t events = 0, rising = 0, lowest = UINT64_MAX;
    for (size_t i = row.count; i-- > 0;) {
        events += row.buckets[i].events;
        rising = floor_of(&row.buckets[i], measure) < lowest ? events : rising;
        lowest = MIN(lowest, floor_of(&row.buckets[i], measure));
    }
    uint64_t gain = gain_over(row, measure, MAX(rising, events / 2));
    uint64_t late = gain ? 0 : gain_over(row, measure, events / 2);
    return late && (is_full || late > floor_of(&row.buckets[row.count - 1], measure) / SLICES)
               ? late
               : gain;
}

bool floor_of_bytes_rises(struct report *report, const struct history *history) {
    struct history row = history_in_one_row(report, history);
    uint64_t top = history_greatest(&row).bytes;
    while (row.count && row.buckets[row.count - 1].max_bytes < top)
        row.count--;
    return gain_of_floor(row, BYTES, false) > top / 4;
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

/* The most that was live before the last of so many equal parts of its events. */
static struct amount top_before(struct history row, unsigned parts) {
    for (uint64_t events = history_events(row), passed = 0; row.count && parts * passed < events;)
        passed += row.buckets[--row.count].events;
    return history_greatest(&row);
}

/* Whether its last third went well above all that came before, in count or in bytes. Beside a full
 * window a leak is a small part of the whole, but each quarter adds more than the floor ever fell.
 */
static bool has_new_top(struct history row, struct amount now) {
    uint64_t half = weight_of(top_before(row, 2)), quarter = weight_of(top_before(row, 4));
    uint64_t top = weight_of(history_greatest(&row)), high = 0, fall = 0;
    for (const struct bucket *bucket = row.buckets; bucket < row.buckets + row.count; bucket++) {
        high = MAX(high, bucket->min_bytes + bucket->min_count);
        fall = MAX(fall, high - bucket->min_bytes - bucket->min_count);
    }
    uint64_t least = MAX(2 * weight_of(now) / now.count, fall);
    struct amount third = top_before(row, 3);
    return (half + least <= quarter && quarter + least <= top) ||
           now.count > third.count + third.count / SLICES ||
           now.bytes > third.bytes + third.bytes / SLICES;
}

/* How often the count rose from near `floor` by a third of the way to `top`. */
static unsigned count_piles(struct history row, uint64_t floor, uint64_t top) {
    uint64_t high = MAX((2 * floor + top) / 3, floor + PILE_LEAST), low = (floor + high) / 2;
    unsigned piles = 0;
    bool is_high = false;
    for (const struct bucket *bucket = row.buckets; bucket < row.buckets + row.count; bucket++) {
        bool ends_low = bucket->last_count <= low;
        piles += bucket->max_count >= high && (!is_high || (bucket->min_count <= low && !ends_low));
        is_high = (is_high || bucket->max_count >= high) && !ends_low;
    }
    return piles;
}

enum precedent { IS_USUAL, FOLLOWS_ITS_LIKE, FOLLOWS_A_BURST };

/* One earlier pile does not show that the line releases every one, unless this one is its equal. It
 * says nothing at all of blocks that come far more slowly, or are far larger. */
static enum precedent precedent_of(struct history row, const struct lives *lives, struct amount now,
                                   uint64_t span) {
    struct history before = history_between(row, 0, lives->items->time);
    struct history since = history_between(row, lives->items->time, lives->last);
    struct amount earlier = history_greatest(&before);
    uint64_t top = MAX(history_greatest(&since).count, lives->count);
    if (lives->items->born < lives->first_work + lives->longest_replaced ||
        count_piles(before, history_least(since).count, now.count) != 1)
        return IS_USUAL;
    if (earlier.count * span > 2 * top * lives->longest_replaced ||
        now.bytes / SLICES > earlier.bytes)
        return FOLLOWS_A_BURST;
    uint64_t larger = MAX(now.count, earlier.count);
    return MIN(now.count, earlier.count) + larger / SLICES < larger ? FOLLOWS_ITS_LIKE : IS_USUAL;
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
    /* A cache that replaces its oldest blocks too is full, and has a few left from when it filled.
     */
    bool is_full = is_short && precedent == IS_USUAL;
    if (is_full && !has_new_top(row, now))
        return fall_of(report, whole);
    /* A burst has many events and no work. It must not outweigh blocks that span most of that. */
    bool spans_most = 2 * all.blocks->born < lives->first_work + lives->last_work;
    struct history rising = history_between(row, spans_most ? all.blocks->time : 0, lives->last);
    enum measure bytes = all.blocks[all.count - 1].is_live ? BYTES_WHILE_ANY : BYTES;
    bool gains_blocks = lives->has_replaced && gain_of_floor(rising, COUNT, is_full) >= PILE_LEAST;
    bool gains_bytes =
        lives->has_replaced && gain_of_floor(rising, bytes, is_full) >= MAX(report->min_leak, 1);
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
    if (pile.count)
        return is_full && gains ? within_the_floor(row, pile, now) : pile;
    if (gains_blocks) {
        /* A container that copies its items as it grows releases the old ones last. */
        while (all.count > 1 && !all.blocks->is_live && all.blocks->died <= lives->last_work + 1 &&
               all.blocks->died < all.blocks[all.count - 1].died)
            all = from_block(all, 1);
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
