#include "tool/trend/containers.h"

#include "tool/model/history.h"
#include "tool/model/sites.h"
#include "tool/trend/extent.h"

#include <sys/param.h>

/* Of a container. Only their age tells which blocks of an UNTOLD one belong to a pile. */
enum role { UNTOLD, RECYCLING, IN_USE, KEEPING };

/* A full cache may look like a pile to the one search that has seen it. */
static bool raised_the_floor(struct history row, struct rise pile) {
    const struct bucket *last = &row.buckets[row.count - 1];
    return 3 * share_of_floor(row, pile, (struct amount){last->min_bytes, last->min_count}) > 1;
}

/* One that has never lost a block need not outlive what the others have replaced. */
static enum role role_of(struct report *report, const struct lives *part, struct history row,
                         uint64_t searched, uint64_t outlived) {
    bool replaces = false;
    for (size_t i = 0; i < part->count; i++)
        replaces |= part->items[i].is_among_replaced;
    /* The few that have outlived a long life may be left from when it filled. */
    if (replaces && 2 * outlived < part->first_work + part->last_work)
        return RECYCLING;
    struct rise pile =
        pile_of_old_blocks(report, part, row, replaces ? MIN(searched, outlived) : searched);
    struct rise asked = pile.count ? pile : all_blocks(part, SHAPE_FLAT);
    bool is_used = use_of_pile(asked.blocks, asked.count, part->last_work) == USE_AGAIN;
    if (pile.count && !is_used)
        return !raised_the_floor(row, pile) ? RECYCLING : replaces ? UNTOLD : KEEPING;
    return replaces ? RECYCLING : is_used ? IN_USE : UNTOLD;
}

struct rise rise_among_containers(struct report *report, const struct lives *lives,
                                  const struct history *history) {
    uint64_t *keys = report_alloc(report, lives->count, sizeof *keys);
    uint64_t searched = 0, outlived = old_until(lives, lives->longest_replaced);
    for (size_t i = 0; i < lives->count; i++) {
        keys[i] = lives->items[i].container;
        searched = keys[i] ? lives->items[i].born : searched;
    }
    struct groups containers = group_by_key(report, keys, lives->count);
    if (containers.count < 2)
        return (struct rise){0};
    struct history row = history_between(history_in_one_row(report, history), 0, lives->last);
    if (!row.count)
        return (struct rise){0};
    enum role *roles = report_alloc(report, lives->count, sizeof *roles);
    bool has[KEEPING + 1] = {0};
    struct lives part = *lives;
    part.items = report_alloc(report, lives->count, sizeof *part.items);
    for (size_t group = 0; group < containers.count; group++) {
        const int *members = group_members(&containers, group);
        for (part.count = 0; part.count < group_size(&containers, group); part.count++)
            part.items[part.count] = lives->items[members[part.count]];
        enum role role = role_of(report, &part, row, searched, outlived);
        has[role] = true;
        for (size_t i = 0; i < part.count; i++)
            roles[members[i]] = role;
    }
    if (!(has[RECYCLING] || has[IN_USE]) || !has[KEEPING])
        return (struct rise){0};

    /* Age tells a pile's later blocks from a cache's, but not from those that stay in use. */
    uint64_t end = has[IN_USE] ? searched : MAX(outlived, searched);
    part.count = 0;
    for (size_t i = 0; i < lives->count; i++) {
        uint64_t born = lives->items[i].born;
        if (roles[i] == UNTOLD ? born <= outlived || born > end : roles[i] == KEEPING)
            part.items[part.count++] = lives->items[i];
    }
    struct rise pile = pile_of_old_blocks(report, &part, row, end);
    return pile.count && raised_the_floor(row, pile) ? pile : (struct rise){0};
}
