/* Which of a site's holders has its pile, where healthy blocks of the same line lie beside it. */
#include "tool/judge/sorting.h"
#include "tool/model/holders.h"

#include <sys/param.h>

/* Of the pile's older half, since the newer may have been chosen by its pace alone. */
static uint64_t count_in(const struct holder *holder, const struct rise *pile) {
    uint64_t count = 0;
    for (size_t i = 0; holder->container && 2 * i < pile->count; i++)
        count += pile->blocks[i].container == holder->container ? pile->blocks[i].size.count : 0;
    return count;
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
    uint64_t in_variables = 0, own = count_in(holder, rise);
    for (const struct holder *other = site->holders; other < site->holders + site->holder_count;
         other++) {
        if (other != holder && 4 * count_in(other, rise) > own)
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
    size_t best = 0;
    uint64_t most = 0;
    for (size_t i = 0; i < site->holder_count; i++) {
        uint64_t count = count_in(&site->holders[i], rise);
        best = count > most ? i : best;
        most = MAX(most, count);
    }
    if (!most)
        return;
    if (rise->is_estimate && site->lives.is_counted)
        settle_size(site, &site->holders[best], rise,
                    lifetimes_sum(rise->blocks, rise->count).count);
    for (; best--; site->holders++, site->holder_count--)
        site->searched_count -= MIN(site->holders->kept.count, site->searched_count);
}
