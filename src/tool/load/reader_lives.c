/* The lives of each site's blocks: from the records of those that are live, and from what the
 * recorder kept of those that were released since the site's last birth. */
#include "tool/load/reader_parts.h"

#include "shared/pile.h"
#include "tool/model/lives.h"

#include <sys/param.h>

/* A copy of a running program's ledger can be ahead of its own clocks. */
static void add_life(struct reading *reading, struct lives *lives, struct ledger_lifetime life,
                     bool is_live) {
    uint64_t now = reading->report->work;
    uint64_t born = MIN(life.born, now);
    if (!life.count)
        return;
    int holder = ledger_index_of(reading->copy, life.kept_by, LEDGER_NOTE);
    lives->items[lives->count++] = (struct lifetime){
        .size = {reading_figure(reading, life.bytes), life.count},
        .time = seconds_of(life.born_ns),
        .born = born,
        .used = MAX(born, MIN(life.used, now)),
        .died = MAX(born, MIN(life.died, now)),
        .is_live = is_live,
        .is_unseen = life.is_unseen || lives->unseen_reason == UNSEEN_KIND,
        .container = holder < 0 ? 0 : reading->holders[holder].container,
        .is_among_replaced = holder >= 0 && reading->holders[holder].has_replaced,
    };
    lives->last_work = MAX(lives->last_work, born);
}

/* `items` are in the order of their release. */
static void number_runs(struct reading *reading, struct lifetime *items, size_t count) {
    for (size_t first = 0; first < count;) {
        size_t end = first + 1;
        for (int direction = 0; end < count; end++) {
            int step = lifetimes_compare(&items[end - 1], &items[end]);
            if (step * direction < 0)
                break;
            direction = step ? step : direction;
        }
        if (end - first < PILE_LEAST) {
            first++;
            continue;
        }
        for (reading->run_count++; first < end; first++)
            items[first].run = reading->run_count;
    }
}

/* A program's own pool may announce anything. Its blocks are addresses if a command has named one.
 */
static enum unseen_reason unseen_reason_of(const struct reading *reading,
                                           const struct ledger_site *entry) {
    uint32_t reason = entry->lives.unseen_reason;
    if (!reason && entry->key.flags & SITE_OWN_POOL && !entry->lives.reuse_work)
        return UNSEEN_KIND;
    reason = reason ? reason : reading->copy->header->unseen_reason;
    return reason < UNSEEN_COUNT ? reason : UNSEEN_UNWATCHED;
}

static void read_lives_of(struct reading *reading, const struct ledger_site *entry,
                          struct site_records records, struct site *site) {
    struct report *report = reading->report;
    const struct ledger_lives *facts = &entry->lives;
    const struct ledger_lifetimes *more =
        ledger_entry_at(reading->copy, facts->more_ended, LEDGER_LIFETIMES);
    size_t ended = report->since_mark
                       ? 0
                       : MIN(facts->ended_count, 1 + (more ? LEDGER_ITEM_COUNT(more, items) : 0));
    struct lives *lives = &site->lives;
    site->pile.top = (struct amount){reading_figure(reading, facts->top_bytes),
                                     reading_figure(reading, facts->top_count)};
    *lives = (struct lives){
        .items = report_alloc(report, records.count + ended, sizeof *lives->items),
        .last = seconds_of(facts->last_ns),
        .first_work = MIN(facts->first_work, report->work),
        .last_work = MIN(facts->last_work, report->work),
        .longest_replaced = reading_figure(reading, facts->longest_replaced),
        .longest_reuse =
            reading_figure(reading, facts->last_work >= facts->reuse_work ? facts->longest_reuse
                                                                          : facts->earlier_reuse),
        .woken_count = facts->last_work >= facts->reuse_work ? 0 : facts->woken_count,
        .woken_work =
            facts->woken_work > facts->last_work ? MIN(facts->woken_work, report->work) : 0,
        .collected_work = reading_figure(reading, facts->last_work > facts->collected_work
                                                      ? facts->collected_work
                                                      : facts->earlier_collected_work),
        .is_counted = entry->counted_serial && entry->counted_serial == facts->newest_serial,
        .local_of = "",
        .unseen_reason = unseen_reason_of(reading, entry),
        .threads = facts->threads,
        .threads_ended = facts->threads_ended,
        .shared_count = facts->shared_count,
        .peer = MAX(facts->peer, 0),
        .search_seconds =
            seconds_of(MAX(facts->top_paused_ns, facts->first_paused_ns) - facts->first_paused_ns),
        .search_seconds_before = seconds_of(facts->top_paused_ns),
    };
    uint64_t on_purpose = 0;
    for (size_t i = 0; i < records.count; i++)
        if (records.items[i]->flags & RECORD_KEPT)
            on_purpose++;
        else
            add_life(reading, lives,
                     lifetime_of(reading->copy->header, records.items[i], report->work), true);
    size_t live = lives->count;
    for (size_t i = 0; i < ended; i++)
        add_life(reading, lives, i ? more->items[i - 1] : facts->first_ended, false);
    number_runs(reading, lives->items + live, lives->count - live);
    lifetimes_sort(lives->items, lives->count);
    /* A kill can come between the count of an allocation and its record. */
    lives->has_replaced =
        lives->longest_replaced ||
        site->allocations > lifetimes_sum(lives->items, lives->count).count + on_purpose + 1;
}

void read_lives(struct reading *reading, const struct site_records *by_site) {
    for (size_t i = 0; i < reading->copy->entries[LEDGER_SITE].count; i++) {
        int index = reading->site_indexes[i];
        if (index != NO_SITE)
            read_lives_of(reading, ledger_nth(reading->copy, LEDGER_SITE, i), by_site[index],
                          &reading->report->sites[index]);
    }
}
