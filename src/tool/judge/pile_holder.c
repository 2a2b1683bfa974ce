/* Which of a site's holders has its pile, where healthy blocks of the same line lie beside it. */
#include "tool/judge/sorting.h"
#include "tool/model/holders.h"

#include <sys/param.h>

/* A search may have seen only a part of the pile, or its container with healthy blocks too. A
 * window has next to none of the old blocks. */
static bool could_keep(const struct site *site, const struct holder *holder, struct amount pile) {
    for (size_t i = 0; i < site->holder_count; i++)
        if (site->holders[i].old_count > 4 * holder->old_count)
            return false;
    return 2 * holder->kept.count <= 3 * pile.count && 4 * holder->kept.count >= pile.count &&
           4 * holder->kept.bytes >= pile.bytes;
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
 * pile's container may have the healthy blocks too, and a variable may have claimed its newest. */
static void settle_size(const struct site *site, const struct holder *holder, struct rise *rise,
                        uint64_t estimate) {
    uint64_t in_variables = 0;
    for (const struct holder *other = site->holders; other < site->holders + site->holder_count;
         other++) {
        if (other != holder && 4 * other->old_count > holder->old_count)
            return;
        in_variables += holder_is_a_container(other) ? 0 : other->kept.count;
    }
    bool has_window = holder->kept.count + in_variables < site->searched_count;
    if (estimate < holder->kept.count
            ? has_window
            : !in_variables || estimate > holder->kept.count + in_variables) {
        resize(rise, holder->kept);
        rise->is_estimate = in_variables;
    }
}

void find_pile_holder(struct site *site, struct rise *rise) {
    struct amount pile = lifetimes_sum(rise->blocks, rise->count);
    uint64_t healthy = 0;
    for (size_t i = 0; i < site->holder_count && holder_is_a_container(&site->holders[i]); i++) {
        if (could_keep(site, &site->holders[i], pile)) {
            if (rise->is_estimate && site->lives.is_counted)
                settle_size(site, &site->holders[i], rise, pile.count);
            site->holders += i;
            site->holder_count -= i;
            site->searched_count -= MIN(healthy, site->searched_count);
            return;
        }
        healthy += site->holders[i].kept.count;
    }
}
