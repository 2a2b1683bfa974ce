/* Keeps each site's ledger_pile, and the work clock's turnovers. */
#include "preload/record/state.h"
#include "preload/record/teeth.h"
#include "shared/pile.h"

/* A pile that is spread over many stacks has only a block or two at each. */
enum { FIRST_BLOCKS_WATCHED = 2 };

static void note_dip(struct ledger_pile *pile) {
    pile->dips[1] = pile->dips[0];
    pile->dips[0] = (struct ledger_amount){pile->top_count - pile->low_count,
                                           pile->top_bytes - pile->low_bytes};
}

static void count_evictions_anew(struct ledger_pile *pile) {
    if (pile->evicted - pile->evicted_at_top > pile->most_evicted)
        pile->most_evicted = pile->evicted - pile->evicted_at_top;
    pile->evicted_at_top = pile->evicted;
}

static void note_rise(struct ledger_pile *pile, uint64_t serial, uint64_t now) {
    uint64_t work = work_clock(ledger);
    pile->rounds += (!pile->rounds || work != pile->last_work) && pile->rounds < UINT32_MAX;
    pile->last_work = work;
    pile->last_ns = now;
    pile->top_serial = serial;
    pile->used_count = pile->unused_count = pile->unused_bytes = 0;
    count_evictions_anew(pile);
}

OUT_OF_LINE static void reach_new_top(struct ledger_site *site, uint64_t serial, uint64_t now) {
    struct ledger_pile *pile = &site->pile;
    if (!pile->rounds) {
        pile->first_work = work_clock(ledger);
        pile->first_ns = now;
    }
    if (work_clock(ledger) != pile->last_work || pile->low_count < pile->top_count)
        note_dip(pile);
    pile->low_count = site->live_count;
    pile->low_bytes = site->live_bytes;
    pile->top_count = site->live_count;
    pile->ties = 0;
    site_note_top(site);
    note_rise(pile, serial, now);
    keepers_note_rise(this_thread, site, false);
}

/* A higher floor stands in for the new top that a short tooth did not reach. */
OUT_OF_LINE static void end_fall(struct ledger_site *site, const struct ledger_record *record,
                                 uint64_t serial) {
    struct ledger_pile *pile = &site->pile;
    bool has_topped = pile->top_count > pile->teeth.top_count;
    if (!teeth_end_fall(site, record->bytes, serial))
        return;
    pile->evicted += pile->leaving;
    pile->leaving = 0;
    if (has_topped)
        count_evictions_anew(pile);
    else
        note_rise(pile, serial, record->born_ns);
    keepers_note_rise(this_thread, site, true);
}

/* Whether a command names it, by its address or by its handle. */
static bool can_be_watched(const struct ledger_site *site, const struct ledger_record *record) {
    if (site->key.memory == MEMORY_POOLED)
        return record->scope != SCOPE_OWN_BLOCK;
    return memory_is_counted(site->key.memory) &&
           (record->scope == SCOPE_CUDA_MEMORY || site->key.gpu_api == API_OPENCL) &&
           !site->segment_of;
}

void pile_gain(struct ledger_site *site, struct ledger_record *record, uint64_t serial) {
    struct ledger_header *header = ledger;
    struct ledger_pile *pile = &site->pile;
    header->turnovers += header->has_released;
    header->has_released = false;
    pile->newest_serial = serial;
    if (pile->leaving && 2 * site->live_count >= pile->top_count) {
        pile->evicted += pile->leaving;
        pile->leaving = 0;
    }
    if (UNLIKELY(pile->fall >= LEAST_TOOTH))
        end_fall(site, record, serial);
    pile->fall = 0;
    pile->ties += site->live_count == pile->top_count;
    if (UNLIKELY(site->live_count > pile->top_count))
        reach_new_top(site, serial, record->born_ns);
    if (UNLIKELY(site->live_bytes > pile->top_bytes)) {
        site_note_top(site);
        pile->top_bytes = site->live_bytes;
        pile->byte_rises += pile->byte_rises < UINT32_MAX;
    }
    /* Temporaries beside a pile that has stopped are not worth watching for ever. */
    bool is_suspect = site->allocations <= FIRST_BLOCKS_WATCHED ||
                      (pile->rounds > FIRST_BLOCKS_WATCHED &&
                       (2 * site->live_count >= pile->top_count || pile->tooth_count > 1) &&
                       !pile_is_recycling(pile));
    if (UNLIKELY(is_suspect) && can_be_watched(site, record))
        use_watch(record, serial, pile->rounds);
}

OUT_OF_LINE static void tally(struct ledger_site *site, struct ledger_record *record) {
    struct ledger_pile *pile = &site->pile;
    enum use use = record->serial <= pile->top_serial ? use_of(ledger, site, record) : USE_UNKNOWN;
    pile->used_count += use == USE_AGAIN;
    pile->unused_count += use == USE_NEVER_AGAIN;
    pile->unused_bytes += use == USE_NEVER_AGAIN ? record->bytes : 0;
    use_unwatch(record);
    record->flags &= ~RECORD_SETTLED;
}

/* A round may make its temporary first, and the block that it keeps after that is gone. Then the
 * last rise was a temporary's, and the pile is what went all at once from the tie that followed. */
OUT_OF_LINE static void note_end_of_pile(struct ledger_site *site) {
    struct ledger_pile *pile = &site->pile;
    if (site->live_count == pile->top_count) {
        pile->tie_bytes = site->live_bytes;
        pile->tie_work = work_clock(ledger);
    } else if (site->live_count == pile->top_count / 2 && pile->tie_work == work_clock(ledger)) {
        pile->dips[0] = pile->dips[1] =
            (struct ledger_amount){0, pile->top_bytes - pile->tie_bytes};
    }
}

void pile_lose(struct ledger_record *record) {
    struct ledger_site *site = ledger_at(record->site);
    if (site->key.flags & SITE_RELEASED)
        return;
    if (LIKELY(ledger_release_is_work(site->key.kind)))
        ledger->has_released = true;
    if (UNLIKELY(site->pile.ties == 1) && site->pile.rounds >= PILE_LEAST_ROUNDS)
        note_end_of_pile(site);
    site->pile.leaving += record->serial < site->pile.newest_serial;
    site->pile.fall++;
    if (UNLIKELY(record->serial < site->pile.young_serial))
        teeth_lose(&site->pile.teeth, record);
    if (UNLIKELY(site->live_count <= site->pile.low_count)) {
        site->pile.low_count = site->live_count - 1;
        site->pile.low_bytes = site->live_bytes - record->bytes;
    }
    if (UNLIKELY(record->flags & (RECORD_WATCHED | RECORD_SETTLED)))
        tally(site, record);
}
