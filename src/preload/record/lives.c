/* Keeps each site's ledger_lives, and the work clock's turnovers. These are facts: the reporter
 * judges them. */
#include "preload/record/state.h"
#include "shared/pile.h"

enum { FIRST_LIFETIMES = 8, MOST_LIFETIMES = 2048 };

OUT_OF_LINE static void reach_new_top(struct ledger_site *site,
                                      const struct ledger_record *record) {
    struct ledger_lives *lives = &site->lives;
    if (!lives->top_count) {
        lives->first_work = record->born_work;
        lives->first_ns = record->born_ns;
        lives->first_paused_ns = ledger->control.searching_ns;
        lives->passes |= thread_runs_backward() ? MADE_IN_BACKWARD : 0;
    }
    lives->top_paused_ns = ledger->control.searching_ns;
    threads_note_top(lives);
    lives->top_count = site->live_count > lives->top_count ? site->live_count : lives->top_count;
    lives->top_bytes = site->live_bytes > lives->top_bytes ? site->live_bytes : lives->top_bytes;
    site_note_top(site);
}

void lives_note_birth(struct ledger_site *site, struct ledger_record *record, uint64_t serial) {
    struct ledger_header *header = ledger;
    struct ledger_lives *lives = &site->lives;
    header->turnovers += header->has_released;
    header->has_released = false;
    lives->last_work = record->born_work = work_clock(header);
    lives->last_ns = record->born_ns;
    lives->newest_serial = serial;
    lives->longest_replaced = lives->longest_life;
    lives->ended_count = 0;
    bool is_top = site->live_count > lives->top_count;
    if (UNLIKELY(is_top || site->live_bytes > lives->top_bytes))
        reach_new_top(site, record);
    use_note_birth(record, serial, is_top);
    if (UNLIKELY(is_top))
        holders_note_birth(this_thread, site);
}

static size_t room_of(const struct ledger_lives *lives) {
    const struct ledger_lifetimes *more = ledger_at(lives->more_ended);
    return lives->more_ended ? (more->entry.size - sizeof *more) / sizeof *more->items : 0;
}

static void absorb(struct ledger_lifetime *first, const struct ledger_lifetime *next) {
    first->count += next->count;
    first->bytes += next->bytes;
}

/* By a larger entry while that is worth it, and then by joining neighbours. */
COLD static void make_room(struct ledger_lives *lives) {
    size_t room = room_of(lives);
    struct ledger_lifetimes *old = ledger_at(lives->more_ended);
    struct ledger_lifetimes *larger =
        room < MOST_LIFETIMES
            ? ledger_reserve(LEDGER_LIFETIMES,
                             sizeof *old + (room ? 4 * room : FIRST_LIFETIMES) * sizeof *old->items)
            : NULL;
    if (larger) {
        memcpy(larger->items, old->items, room * sizeof *old->items);
        lives->more_ended = ledger_publish(larger);
    } else if (room) {
        lives->ended_count = 1 + (uint32_t)room / 2;
        lives->ended_shift++;
        for (size_t i = 0; i < room / 2; i++) {
            old->items[i] = old->items[2 * i];
            absorb(&old->items[i], &old->items[2 * i + 1]);
        }
    }
}

OUT_OF_LINE static void add_later_end(struct ledger_lives *lives, struct ledger_lifetime life) {
    if (lives->ended_count == 1)
        lives->ended_shift = 0;
    else if (lives->ended_shift) {
        struct ledger_lifetime *last = &((struct ledger_lifetimes *)ledger_at(lives->more_ended))
                                            ->items[lives->ended_count - 2];
        if (!(last->count >> lives->ended_shift)) {
            absorb(last, &life);
            return;
        }
    }
    if (lives->ended_count > room_of(lives))
        make_room(lives);
    if (!lives->more_ended) {
        absorb(&lives->first_ended, &life);
        return;
    }
    ((struct ledger_lifetimes *)ledger_at(lives->more_ended))->items[lives->ended_count - 1] = life;
    atomic_signal_fence(memory_order_release);
    lives->ended_count++;
}

void lives_note_death(struct ledger_record *record) {
    struct ledger_site *site = ledger_at(record->site);
    struct ledger_lives *lives = &site->lives;
    if (site->key.flags & SITE_RELEASED)
        return;
    if (LIKELY(ledger_release_is_work(site->key.kind)))
        ledger->has_released = true;
    lives->passes |= this_thread->runs_backward ? ENDED_IN_BACKWARD : ENDED_ELSEWHERE;
    struct ledger_lifetime life =
        record->flags ? use_note_death(record) : lifetime_of(ledger, record, work_clock(ledger));
    if (life.died - life.born > lives->longest_life && life.died > life.born)
        lives->longest_life = life.died - life.born;
    if (UNLIKELY(holders_asked_collections))
        holders_note_collection(lives);
    if (UNLIKELY(record->flags & RECORD_OLD))
        site->old_count--;
    if (UNLIKELY(record->flags & RECORD_KEPT))
        return;
    if (lives->ended_count) {
        add_later_end(lives, life);
        return;
    }
    lives->first_ended = life;
    atomic_signal_fence(memory_order_release);
    lives->ended_count = 1;
}
