/* Lines can't be the key: add one above two calls, and the first takes the line of the second. So
 * sites are grouped by their functions alone. Within a group they are aligned in source order, as
 * diff aligns lines, by how much else they have in common. What is left over gets a second round
 * on the user's frames alone, which sees past a library that was upgraded. A third is for
 * singletons, whose first caller may have changed. */
#include "tool/compare/match.h"

#include "tool/compare/keys.h"

#include <stdlib.h>

/* The alignment's table has a cell for each pair of sites in a group. */
enum { MOST_CELLS = 1 << 20 };

enum { SCORE_PAIRED = 1, SCORE_SAME_LINES = 2, SCORE_SAME_SIZE = 3, SCORE_UNTOUCHED = 10 };

enum round { BY_ALL_FRAMES, BY_USER_FRAMES, BY_SINGLETON, ROUND_COUNT };

struct candidate {
    const struct site *site;
    int index;
    bool user_frames_only;
    uint64_t group, positions, offsets, size;
};

struct candidates {
    struct candidate *items;
    size_t count;
};

struct matcher {
    struct report *storage;
    bool same_process;
    size_t unmoved_pairs, moved_pairs;
    bool lines_must_agree;
    int *before_of, *after_of;
    unsigned *cells;
};

/* The next frame outwards in, that counts; NULL after the last. */
static const struct frame *next_frame(const struct candidate *candidate, size_t *left) {
    while (*left) {
        const struct frame *frame = &candidate->site->stack.frames[--*left];
        if (!candidate->user_frames_only || frame->is_user)
            return frame;
    }
    return NULL;
}

static int in_source_order(const struct candidate *a, const struct candidate *b) {
    size_t a_left = a->site->stack.count, b_left = b->site->stack.count;
    for (;;) {
        const struct frame *a_frame = next_frame(a, &a_left), *b_frame = next_frame(b, &b_left);
        if (!a_frame || !b_frame)
            return 0;
        if (position_of(a_frame) != position_of(b_frame))
            return position_of(a_frame) < position_of(b_frame) ? -1 : 1;
    }
}

static int by_group(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    int order = in_source_order(a, b);
    if (!order && a->offsets != b->offsets)
        return a->offsets < b->offsets ? -1 : 1;
    return order ? order : a->index - b->index;
}

static uint64_t usual_size(const struct site *site) {
    if (site->smallest_bytes || !site->live.count)
        return site->smallest_bytes;
    return site->live.bytes / site->live.count;
}

static struct candidates unmatched(struct matcher *matcher, const struct report *report,
                                   const int *match_of, enum round round) {
    bool user_frames_only = round != BY_ALL_FRAMES;
    struct candidates list = {
        .items = report_alloc(matcher->storage, report->site_count, sizeof *list.items)};
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        uint64_t group = round == BY_SINGLETON ? key_of_singleton(site)
                                               : key_of_functions(site, user_frames_only);
        if (group && match_of[i] == NO_SITE)
            list.items[list.count++] = (struct candidate){
                .site = site,
                .index = (int)i,
                .user_frames_only = user_frames_only,
                .group = group,
                .positions = round == BY_SINGLETON ? 0 : key_of_positions(site, user_frames_only),
                .offsets = key_of_offsets(site),
                .size = usual_size(site),
            };
    }
    qsort(list.items, list.count, sizeof *list.items, by_group);
    return list;
}

/* 0 for two that must not be paired. Where the group has gained or lost a site, two with neither
 * line nor size in common are more likely that site than one that changed in both. */
static unsigned score(const struct matcher *matcher, const struct candidate *a,
                      const struct candidate *b, bool same_count) {
    bool same_lines = a->positions == b->positions;
    bool same_size = a->size == b->size;
    if (!same_lines && (matcher->lines_must_agree || (!same_size && !same_count)))
        return 0;
    bool untouched = same_lines && a->offsets == b->offsets &&
                     (matcher->same_process || (same_size && a->offsets));
    return SCORE_PAIRED + same_lines * SCORE_SAME_LINES + same_size * SCORE_SAME_SIZE +
           untouched * SCORE_UNTOUCHED;
}

static void pair(struct matcher *matcher, const struct candidate *a, const struct candidate *b) {
    matcher->unmoved_pairs += a->positions == b->positions;
    matcher->moved_pairs += a->positions != b->positions;
    matcher->after_of[a->index] = b->index;
    matcher->before_of[b->index] = a->index;
}

/* Each cell is the best score for what is left of both lists from there on. */
static void align(struct matcher *matcher, struct candidates a, struct candidates b) {
    size_t width = b.count + 1;
    for (size_t i = a.count + 1; i-- > 0;) {
        for (size_t j = width; j-- > 0;) {
            unsigned *cell = &matcher->cells[i * width + j];
            *cell = 0;
            if (i == a.count || j == b.count)
                continue;
            unsigned paired =
                cell[width + 1] + score(matcher, &a.items[i], &b.items[j], a.count == b.count);
            unsigned skipped = cell[1] > cell[width] ? cell[1] : cell[width];
            *cell = paired > skipped ? paired : skipped;
        }
    }
    for (size_t i = 0, j = 0; i < a.count && j < b.count;) {
        const unsigned *cell = &matcher->cells[i * width + j];
        unsigned gain = score(matcher, &a.items[i], &b.items[j], a.count == b.count);
        if (gain && *cell == cell[width + 1] + gain)
            pair(matcher, &a.items[i++], &b.items[j++]);
        else if (*cell == cell[width])
            i++;
        else
            j++;
    }
}

/* For a group too large to align: in order if none came or went, and else by line. */
static void zip(struct matcher *matcher, struct candidates a, struct candidates b) {
    for (size_t i = 0, j = 0; i < a.count && j < b.count;) {
        int order = a.count == b.count ? 0 : in_source_order(&a.items[i], &b.items[j]);
        if (order == 0)
            pair(matcher, &a.items[i], &b.items[j]);
        i += order <= 0;
        j += order >= 0;
    }
}

static struct candidates take_group(struct candidates *list, uint64_t group) {
    struct candidates taken = {.items = list->items};
    while (taken.count < list->count && list->items[taken.count].group == group)
        taken.count++;
    list->items += taken.count;
    list->count -= taken.count;
    return taken;
}

static void match_groups(struct matcher *matcher, struct candidates before,
                         struct candidates after) {
    while (before.count && after.count) {
        uint64_t group =
            before.items->group < after.items->group ? before.items->group : after.items->group;
        struct candidates a = take_group(&before, group), b = take_group(&after, group);
        if ((a.count + 1) * (b.count + 1) <= MOST_CELLS)
            align(matcher, a, b);
        else
            zip(matcher, a, b);
    }
}

static int *no_matches(struct report *storage, size_t count) {
    int *matches = report_alloc(storage, count, sizeof *matches);
    for (size_t i = 0; i < count; i++)
        matches[i] = NO_SITE;
    return matches;
}

const int *match_sites(struct report *storage, const struct report *before,
                       const struct report *after) {
    struct matcher matcher = {
        .storage = storage,
        .same_process = key_of_process(&before->process) == key_of_process(&after->process),
        .after_of = no_matches(storage, before->site_count),
        .before_of = no_matches(storage, after->site_count),
        .cells = report_alloc(storage, MOST_CELLS, sizeof *matcher.cells),
    };
    for (enum round round = 0; round < ROUND_COUNT; round++) {
        /* If nothing moved in the first round, these are two runs of the same source. */
        matcher.lines_must_agree = matcher.unmoved_pairs && !matcher.moved_pairs;
        match_groups(&matcher, unmatched(&matcher, before, matcher.after_of, round),
                     unmatched(&matcher, after, matcher.before_of, round));
    }
    return matcher.before_of;
}
