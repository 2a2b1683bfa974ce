#include "tool/model/lives.h"

#include "shared/pile.h"
#include "tool/model/sites.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* A row takes no more than this share of all blocks, and its births lie within this share of its
 * age. So the end of a run stays exact. */
enum { ROW_SHARE = 64, AGE_SHARE = 8, SIZE_CLASSES = 64, STATES = 64 };

int lifetimes_compare(const void *left_item, const void *right_item) {
    const struct lifetime *left = left_item;
    const struct lifetime *right = right_item;
    int order = larger_first(right->born, left->born);
    return order ? order : (left->time > right->time) - (left->time < right->time);
}

void lifetimes_sort(struct lifetime *items, size_t count) {
    if (count)
        qsort(items, count, sizeof *items, lifetimes_compare);
}

struct amount lifetimes_sum(const struct lifetime *items, size_t count) {
    struct amount sum = {0};
    for (size_t i = 0; i < count; i++)
        amount_add(&sum, items[i].size);
    return sum;
}

uint64_t count_live(const struct lifetime *blocks, size_t count) {
    uint64_t live = 0;
    for (size_t i = 0; i < count; i++)
        live += blocks[i].is_live ? blocks[i].size.count : 0;
    return live;
}

uint64_t count_rounds(const struct lifetime *blocks, size_t count) {
    uint64_t rounds = 0;
    for (size_t i = 0; i < count; i++)
        rounds += !i || blocks[i].born != blocks[i - 1].born;
    return rounds;
}

uint64_t count_bursts(const struct lifetime *blocks, size_t count) {
    uint64_t bursts = 0;
    for (size_t i = 0; i < count; i++)
        bursts += !i || 4 * (blocks[i].born - blocks[i - 1].born) * count >=
                            blocks[count - 1].born - blocks->born;
    return bursts;
}

bool lives_ended_in_turn(const struct lives *lives, uint64_t until) {
    size_t turns = 0;
    for (size_t i = 1; i < lives->count; i++) {
        const struct lifetime *life = &lives->items[i];
        turns += !life->is_live && life->died <= until + 1 && life->died != life[-1].died;
    }
    return turns >= PILE_LEAST && lives->last_work < until;
}

/* The blocks of an earlier part may have woken before the last birth of all. */
static void add_reuse(struct lives *all, const struct lives *part) {
    all->longest_reuse = MAX(all->longest_reuse, part->longest_reuse);
    if (!part->woken_work || part->woken_work > all->last_work) {
        all->woken_count += part->woken_count;
        all->woken_work = MAX(all->woken_work, part->woken_work);
    } else if (2 * part->woken_count > lifetimes_sum(part->items, part->count).count) {
        uint64_t age = part->woken_work - MIN(part->items->born, part->woken_work);
        all->longest_reuse = MAX(all->longest_reuse, age);
    }
}

struct lives lives_of_all(struct report *report, const int *members, size_t count) {
    struct lives all = {.first_work = UINT64_MAX, .is_counted = true, .local_of = ""};
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        const struct lives *part = &report->sites[members[i]].lives;
        total += part->count;
        all.last = fmax(all.last, part->last);
        all.first_work = MIN(all.first_work, part->first_work);
        all.last_work = MAX(all.last_work, part->last_work);
        all.has_replaced |= part->has_replaced;
        all.collected_work = MAX(all.collected_work, part->collected_work);
        all.is_counted &= part->is_counted;
        all.longest_replaced = MAX(all.longest_replaced, part->longest_replaced);
        all.local_of = part->local_count > all.local_count ? part->local_of : all.local_of;
        all.local_count += part->local_count;
        all.unseen_reason = MAX(all.unseen_reason, part->unseen_reason);
        all.threads += part->threads;
        all.threads_ended = MAX(all.threads_ended, part->threads_ended);
        all.shared_count += part->shared_count;
        all.search_seconds = fmax(all.search_seconds, part->search_seconds);
        all.search_seconds_before = fmax(all.search_seconds_before, part->search_seconds_before);
        all.peer = MAX(all.peer, part->peer);
    }
    all.items = report_alloc(report, total, sizeof *all.items);
    uint64_t longest = 0;
    for (size_t i = 0; i < count; i++) {
        const struct lives *part = &report->sites[members[i]].lives;
        add_reuse(&all, part);
        for (const struct lifetime *life = part->items; life < part->items + part->count; life++)
            if (life->is_live || life->died >= all.last_work)
                all.items[all.count++] = *life;
            else
                longest = MAX(longest, life->died - life->born);
    }
    /* A few that ended early are each stack's own temporaries, and say nothing of the rest. */
    if (2 * all.count <= total && total) {
        all.has_replaced = true;
        all.longest_replaced = MAX(all.longest_replaced, longest);
    }
    lifetimes_sort(all.items, all.count);
    return all;
}

static size_t class_of(const struct lives *lives, const struct lifetime *life) {
    size_t size = (size_t)__builtin_clzll(life->size.bytes / MAX(life->size.count, 1) | 1);
    bool was_used_late = life->used > life->born / 2 + lives->last_work / 2;
    size_t state = life->is_live + 2U * life->is_unseen + 4U * was_used_late +
                   8U * (life->container + 3U * life->run);
    return size * STATES + state % STATES;
}

void lives_condense(struct lives *lives) {
    uint64_t most = lifetimes_sum(lives->items, lives->count).count / ROW_SHARE;
    struct lifetime *open[SIZE_CLASSES * STATES] = {0};
    size_t kept = 0;
    if (most < 2)
        return;
    for (size_t i = 0; i < lives->count; i++) {
        struct lifetime life = lives->items[i];
        struct lifetime **row = &open[class_of(lives, &life)];
        if (*row && (*row)->size.count + life.size.count <= most &&
            life.born - (*row)->born <= (lives->last_work - life.born) / AGE_SHARE) {
            amount_add(&(*row)->size, life.size);
        } else {
            *row = &lives->items[kept++];
            **row = life;
        }
    }
    lives->count = kept;
}
