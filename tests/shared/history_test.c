/* However many events a site has had, and wherever they are kept, the reader's buckets hold each of
 * them once, in order, with the right extremes. */
#include "shared/history.h"
#include "tool/load/reader.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Enough for the open bucket to grow wider than the events that may wait. */
enum { EVENTS = 20000, STEP_NS = 1000 };

static uint64_t bytes_after[EVENTS];

static void require(bool holds, const char *what, size_t events) {
    if (!holds) {
        printf("after %zu events: %s\n", events, what);
        exit(1);
    }
}

static size_t event_at(double seconds) {
    return (size_t)lround(seconds * 1e9 / STEP_NS) - 1;
}

/* Returns the first event that the buckets hold. They must go on to the last without a gap. */
static size_t check_buckets(const struct bucket *buckets, size_t count, size_t events) {
    size_t first = event_at(buckets[0].first);
    size_t next = first;
    for (const struct bucket *bucket = buckets; bucket < buckets + count; bucket++) {
        require(event_at(bucket->first) == next, "a gap or an overlap", events);
        uint64_t least = UINT64_MAX;
        uint64_t most = 0;
        for (size_t end = next + bucket->events; next < end && next < EVENTS; next++) {
            least = bytes_after[next] < least ? bytes_after[next] : least;
            most = bytes_after[next] > most ? bytes_after[next] : most;
        }
        require(event_at(bucket->last) == next - 1 && bucket->last_bytes == bytes_after[next - 1],
                "a wrong end", events);
        require(bucket->min_bytes == least && bucket->max_bytes == most, "wrong extremes", events);
    }
    require(next == events, "the last events are missing", events);
    return first;
}

static void check(const struct ledger_site *site, const struct ledger_history *past,
                  size_t events) {
    struct report *report = report_new();
    struct history history = ledger_read_history(report, site, past);
    require(history.count && history.count <= LEDGER_COARSE_BUCKETS + 1, "its length", events);
    require(check_buckets(history.buckets, history.count, events) == 0, "its start", events);
    if (history.recent_count)
        check_buckets(history.recent, history.recent_count, events);
    report_free(report);
}

/* A snapshot may have the site from before it caught up, and the history from after. */
static void check_torn(const struct ledger_site *site, const struct ledger_history *past,
                       size_t events) {
    struct report *report = report_new();
    struct history history = ledger_read_history(report, site, past);
    const struct bucket *last = &history.buckets[history.count - 1];
    require(event_at(history.buckets[0].first) == 0 && event_at(last->last) == events - 1 &&
                last->last_bytes == bytes_after[events - 1],
            "a torn copy has the wrong ends", events);
    report_free(report);
}

static void run(bool has_room) {
    struct ledger_site site = {0};
    struct ledger_history storage = {0};
    struct ledger_history *past = NULL;
    unsigned seed = 1;
    for (size_t i = 0; i < EVENTS; i++) {
        if (history_is_due(&site)) {
            struct ledger_site before = site;
            past = has_room ? &storage : NULL;
            history_catch_up(&site, past);
            check_torn(&before, past, i);
        }
        site.live_bytes = bytes_after[i] = (uint64_t)rand_r(&seed);
        history_note(&site, (i + 1) * STEP_NS);
        if (i < 600 || i % 97 == 0)
            check(&site, past, i + 1);
    }
}

int main(void) {
    run(true);
    run(false);
    return 0;
}
