/* Which of a site's holders have its pile, where healthy blocks of the same line lie beside it. */
#include "shared/pile.h"
#include "tool/judge/sorting.h"
#include "tool/model/holders.h"
#include "tool/model/sites.h"

#include <sys/param.h>

static uint64_t count_in(uint32_t container, const struct lifetime *blocks, size_t count) {
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += blocks[i].container == container ? blocks[i].size.count : 0;
    return sum;
}

/* The newest row makes up the difference, since the doubt was about the newest blocks. */
static void resize(struct rise *rise, struct amount size) {
    struct amount before = {0};
    struct lifetime *row = rise->blocks;
    while (row < rise->blocks + rise->count - 1 && before.count + row->size.count < size.count &&
           before.bytes + row->size.bytes <= size.bytes)
        amount_add(&before, row++->size);
    row->size = (struct amount){size.bytes - before.bytes, size.count - before.count};
    rise->count = (size_t)(row - rise->blocks) + 1;
}

/* A search of all that was live at the end has counted what the pace could only estimate. But the
 * pile's containers may have the healthy blocks too, and a variable may have claimed its newest. */
static void settle_size(const struct site *site, struct rise *rise, bool has_window) {
    struct amount kept = {0};
    for (const struct holder *it = site->holders; it < site->holders + site->holder_count; it++)
        if (it->cause != CAUSE_VARIABLE)
            amount_add(&kept, it->kept);
    uint64_t estimate = lifetimes_sum(rise->blocks, rise->count).count;
    uint64_t in_variables = site->searched_count - MIN(kept.count, site->searched_count);
    if (estimate < kept.count ? has_window
                              : !in_variables || estimate > kept.count + in_variables) {
        resize(rise, kept);
        rise->is_estimate = in_variables;
    }
}

/* Blocks in no container may also be those that no search has seen. */
static bool has_a_share(const struct holder *holder, struct rise older) {
    return count_in(holder->container, older.blocks, older.count) &&
           (holder->container || holder->kept.count >= PILE_LEAST);
}

/* Drops each container that has a far smaller share of the pile's older blocks than of the site's.
 * Returns whether there was one. */
static bool drop_windows(struct site *site, struct rise older, bool is_held) {
    const struct lives *lives = &site->lives;
    uint64_t all_older = lifetimes_sum(older.blocks, older.count).count;
    uint64_t all = lifetimes_sum(lives->items, lives->count).count;
    /* A search that was cut short may have found only the newest blocks of the pile's own. */
    bool is_sure = is_held || site->was_searched_fully || site->held_at_exit;
    bool has_window = false;
    size_t count = 0;
    for (struct holder *it = site->holders; it < site->holders + site->holder_count; it++) {
        uint64_t share = count_in(it->container, older.blocks, older.count);
        uint64_t seen = count_in(it->container, lives->items, lives->count);
        bool is_beside = seen ? 4 * share * all < seen * all_older : is_held || it->has_replaced;
        is_beside &= (is_sure || it->has_replaced) && (it->container || !count);
        has_window |= is_beside && it->container;
        if (is_beside)
            site->searched_count -= MIN(it->kept.count, site->searched_count);
        else
            site->holders[count++] = *it;
    }
    site->holder_count = count;
    return has_window;
}

/* A pile that no variable has is what the search at exit did not find. */
static void settle_loss(const struct site *site, struct rise *rise) {
    struct amount estimate = lifetimes_sum(rise->blocks, rise->count);
    uint64_t live = site_unreleased(site).count;
    if (rise->is_estimate && site->held_at_exit && site->held_at_exit < live) {
        uint64_t lost = live - site->held_at_exit;
        resize(rise, (struct amount){estimate.bytes / estimate.count * lost, lost});
    }
}

/* A few entries of a cache outlive all that it has replaced, and so are old. Those that were
 * released are no part of a live pile. A live one may have left the cache since it was seen there,
 * so it stays, but it does not make the cache the pile's holder. */
static void drop_strays(const struct site *site, struct rise *rise, struct rise *older) {
    uint64_t strays = 0;
    for (const struct lifetime *it = older->blocks; it < older->blocks + older->count; it++)
        strays += !it->is_live || it->is_among_replaced ? it->size.count : 0;
    if (!site->lives.has_replaced || 4 * strays >= lifetimes_sum(older->blocks, older->count).count)
        return;
    size_t count = 0;
    for (size_t i = 0; i < rise->count; i++) {
        struct lifetime block = rise->blocks[i];
        if (i < older->count && !block.is_live)
            continue;
        if (i < older->count && block.is_among_replaced) {
            for (size_t k = 0; k < site->holder_count; k++)
                rise->is_estimate |= site->holders[k].container == block.container;
            block.container = 0;
        }
        rise->blocks[count++] = block;
    }
    older->count -= rise->count - count;
    rise->count = count;
}

void find_pile_holders(struct site *site, struct rise *rise) {
    const struct lives *lives = &site->lives;
    /* Its young blocks may have been chosen by its pace alone. After a burst, all look young. */
    struct rise older = *rise;
    older.count = born_by(*rise, old_until(lives, lives->longest_replaced));
    older.count = older.count >= PILE_LEAST ? older.count : (rise->count + 1) / 2;
    drop_strays(site, rise, &older);
    bool is_held = false;
    for (size_t i = 0; i < site->holder_count; i++)
        is_held |= has_a_share(&site->holders[i], older);
    if (is_held) {
        bool has_window = drop_windows(site, older, true);
        if (lives->is_counted && (has_window || rise->is_estimate))
            settle_size(site, rise, has_window);
    } else if (older.blocks->is_live && !older.blocks->container &&
               !site_overwritten_holder(site)) {
        drop_windows(site, older, false);
        settle_loss(site, rise);
    }
}
