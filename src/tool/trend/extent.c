#include "tool/trend/extent.h"

#include "shared/pile.h"
#include "tool/model/history.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* Less than this share of a block, or of the usual size, counts for nothing. */
enum { LEAST_SHARE = 16 };

/* The sizes that are like those of a rise's blocks. A few tiny ones among them do not count. */
static struct spread sizes_of(struct rise rise) {
    struct amount all = lifetimes_sum(rise.blocks, rise.count);
    struct spread sizes = {.min = UINT64_MAX};
    for (const struct lifetime *block = rise.blocks; block < rise.blocks + rise.count; block++) {
        uint64_t each = bytes_of_each(block);
        sizes.min =
            each >= all.bytes / all.count / LEAST_SHARE ? MIN(sizes.min, each / 2) : sizes.min;
        sizes.max = MAX(sizes.max, 2 * each);
    }
    return sizes;
}

static bool is_like(const struct lifetime *block, struct spread sizes) {
    uint64_t each = bytes_of_each(block);
    return each >= sizes.min && each <= sizes.max;
}

/* What usually lay on top of the old blocks, in the later half of their time. */
static double healthy_weight(struct history row, struct rise old) {
    row = history_between(row, old.blocks[old.count / 2].time, old.blocks[old.count - 1].time);
    double sum = 0, beneath = 0;
    for (size_t i = 0, next = 0; i < row.count; i++) {
        for (; next < old.count && old.blocks[next].time <= row.buckets[i].last; next++)
            beneath += (double)weight_of(old.blocks[next].size);
        sum +=
            (double)weight_of((struct amount){row.buckets[i].max_bytes, row.buckets[i].max_count}) -
            beneath;
    }
    return sum / (double)MAX(row.count, 1);
}

/* A container releases its items in one run, which tells its young blocks from another's. Keeps
 * those that ended with all of `later`, unless they are too few or too many. */
static bool keep_own_run(struct rise *young, struct rise later, double least, double most) {
    uint32_t run = later.blocks->run;
    uint64_t count = 0;
    for (size_t i = 0; i < later.count; i++)
        run = later.blocks[i].run == run ? run : 0;
    for (size_t i = 0; i < young->count; i++)
        count += young->blocks[i].run == run ? young->blocks[i].size.count : 0;
    if (!run || (double)count < least || (double)count > most)
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < young->count; i++)
        if (young->blocks[i].run == run)
            young->blocks[kept++] = young->blocks[i];
    young->count = kept;
    return true;
}

/* Blocks that are too young to have outlived all others belong to the pile if they are like its
 * blocks and last as they do. In doubt the order of their release decides. Without that, the pace
 * does, where they are far more than it explains. */
static struct rise with_young(struct rise pile, struct rise even, struct rise young, uint64_t now,
                              uint64_t longest, double healthy) {
    const struct lifetime newest = even.blocks[even.count - 1];
    uint64_t halfway = even.blocks->born + (newest.born - even.blocks->born) / 2;
    struct rise later = from_block(even, last_born_by(even, halfway));
    double span = (double)MAX(newest.born - later.blocks->born, 1);
    uint64_t base = floor_at(later, later.blocks->born);
    double pace = (double)(floor_at(later, now) - base) / span;
    double wobble = 0;
    for (uint64_t i = 0, floor = 0; i < later.count; i++) {
        floor += later.blocks[i].size.count;
        double expected = (double)base + pace * (double)(later.blocks[i].born - later.blocks->born);
        wobble = floor > base ? fmax(wobble, fabs((double)floor - expected)) : 0;
    }
    double due = pace * (double)(now - newest.born) + 1.0 / LEAST_SHARE;
    struct spread sizes = sizes_of(even);
    struct lifetime *added = pile.blocks + pile.count;
    size_t count = 0;
    for (const struct lifetime *life = young.blocks; life < young.blocks + young.count; life++)
        if (is_like(life, sizes) && life->died >= newest.died && life->is_live >= newest.is_live)
            added[count++] = *life;
    struct amount like = lifetimes_sum(added, count);
    uint64_t room = like.count;
    /* The healthy blocks that were not sorted out above are hidden among those that are like it. */
    healthy -= (double)(weight_of(lifetimes_sum(young.blocks, young.count)) - weight_of(like));
    double hidden = healthy * (double)room / (double)MAX(weight_of(like), 1);
    double noise = 4 * wobble * (1 + (double)(now - newest.born) / span);
    bool are_many = (double)room > due + (hidden > 1 ? fmin(noise, hidden / 2) : noise);
    bool is_brief = count && added[count - 1].died <= added[count - 1].born + longest;
    bool is_uneven = wobble > 1.0 / LEAST_SHARE || pile.shape == SHAPE_FEW_ROUNDS;
    pile.is_estimate = are_many ? is_uneven || due >= PILE_LEAST
                                : is_uneven && ((is_brief && !newest.is_live) || hidden > 1);
    /* The healthy blocks' run joins the pile's if all of them are newer. A run that leaves out
     * nothing tells nothing. */
    double most = fmin(due + (hidden > 1 ? hidden / 2 : noise), (double)room - 1);
    struct rise own = {.blocks = added, .count = count};
    if (pile.is_estimate && keep_own_run(&own, later, due - noise, most))
        room = lifetimes_sum(own.blocks, own.count).count;
    else if (are_many)
        room = (uint64_t)fmin(due + fmin(wobble, 0.5), (double)room);
    for (; room; room -= added++->size.count, pile.count++)
        if (added->size.count > room)
            added->size = (struct amount){bytes_of_each(added) * room, room};
    return pile;
}

/* A cache at the same line has entries that it has not evicted: they are in use, or they are tiny
 * and none is much older than those that it has. A block that is like the rest stays, since a stray
 * address can make any look used. */
static struct rise without_cache(struct report *report, const struct lives *lives, struct rise rise,
                                 struct spread sizes) {
    struct rise kept = {.blocks = report_alloc(report, rise.count, sizeof *rise.blocks)};
    uint64_t now = lives->last_work;
    bool keeps_tiny = false;
    for (const struct lifetime *block = rise.blocks; block < rise.blocks + rise.count; block++) {
        bool is_idle = !was_used_again(block, rise.blocks->born, now);
        bool is_tiny = bytes_of_each(block) < sizes.min;
        keeps_tiny |= is_idle && is_tiny && block->born + 2 * lives->longest_replaced <= now;
        if (is_like(block, sizes) || (is_idle && (keeps_tiny || !is_tiny)))
            kept.blocks[kept.count++] = *block;
    }
    return kept.count ? kept : rise;
}

struct rise extent_of_pile(struct report *report, const struct lives *lives, struct history row,
                           struct rise old, size_t start) {
    uint64_t now = lives->last_work;
    struct rise young = {.blocks = old.blocks + old.count, .count = lives->count - old.count};
    struct rise even = from_block(old, start);
    bool is_used = use_of_pile(even.blocks, even.count, now) == USE_AGAIN;
    if (lives->has_replaced && !is_used) {
        struct rise idle = without_cache(report, lives, even, (struct spread){0});
        even = without_cache(report, lives, even, sizes_of(idle));
    }
    struct spread sizes = sizes_of(even);
    struct rise pile = {old.shape, .is_slowing = old.is_slowing};
    pile.blocks = report_alloc(report, lives->count, sizeof *old.blocks);
    for (size_t i = 0; i < start; i++)
        if ((use_of_block(&old.blocks[i], now) == USE_AGAIN) == is_used &&
            is_like(&old.blocks[i], sizes))
            pile.blocks[pile.count++] = old.blocks[i];
    memcpy(pile.blocks + pile.count, even.blocks, even.count * sizeof *even.blocks);
    pile.count += even.count;
    return with_young(pile, even, young, now, lives->longest_replaced, healthy_weight(row, old));
}

double share_of_floor(struct history row, struct rise pile, struct amount now) {
    uint64_t halfway = pile.blocks->born / 2 + pile.blocks[pile.count - 1].born / 2;
    struct rise later = from_block(pile, last_born_by(pile, halfway));
    struct amount least = history_least(history_between(row, later.blocks->time, INFINITY));
    return ((double)weight_of(now) - (double)weight_of(least)) /
           (double)weight_of(lifetimes_sum(later.blocks, later.count));
}

struct rise within_the_floor(struct history row, struct rise pile, struct amount now) {
    double share = share_of_floor(row, pile, now);
    if (share <= 0 || 4 * share > 3)
        return pile;
    uint64_t end = pile.blocks[pile.count - 1].born;
    bool is_used = use_of_pile(pile.blocks, pile.count, end) == USE_AGAIN;
    size_t count = 0;
    double due = 0;
    for (size_t i = 0; i < pile.count; i++) {
        double weight = (double)weight_of(pile.blocks[i].size);
        if (due >= 0 && (use_of_block(&pile.blocks[i], end) == USE_AGAIN) == is_used) {
            pile.blocks[count++] = pile.blocks[i];
            due -= weight;
        }
        due += share * weight;
    }
    pile.count = count;
    pile.is_estimate = true;
    return pile;
}
