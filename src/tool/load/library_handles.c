/* One call such as cublasCreate makes twenty things, at several sites: its pieces. Here they become
 * one site that counts handles. Nothing marks where a call starts, so that is inferred.
 *
 * Some pieces are temporary. Others are made by the first call alone and never released: those are
 * the library's own, and stay sites of their own. */
#include "shared/pile.h"
#include "tool/known/libraries.h"
#include "tool/load/identify.h"
#include "tool/model/lives.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"

#include <math.h>
#include <string.h>

enum { LIBRARYS_OWN_BYTES = 1 << 20 };

struct pieces {
    struct site *sites;
    const int *members;
    size_t count;
    double newest_birth; /* of all that is live */
    bool has_pile;       /* many handles were there at once */
};

static struct site *piece_at(const struct pieces *pieces, size_t i) {
    return &pieces->sites[pieces->members[i]];
}

static double newest_birth(const struct site *site) {
    return site->survivor_count ? site->survivors[site->survivor_count - 1].born : -1;
}

static bool has_piled(const struct site *site) {
    return lifetimes_sum(site->lives.items, site->lives.count).count >= PILE_LEAST;
}

static bool is_temporary(const struct pieces *pieces, const struct site *piece) {
    if (piece->live.count || !piece->history.count)
        return false;
    return site_last_event(piece) < pieces->newest_birth ||
           (pieces->has_pile && piece->allocations >= PILE_LEAST * piece->pile.top.count &&
            piece->pile.top.count < PILE_LEAST);
}

static bool has_releases(const struct site *piece) {
    return piece->live.count < piece->allocations;
}

/* Whether a handle was destroyed, rather than that the call ended by freeing a temporary. */
static bool some_were_destroyed(const struct pieces *pieces) {
    struct amount released = {0};
    struct amount untouched = {0};
    for (size_t i = 0; i < pieces->count; i++) {
        const struct site *piece = piece_at(pieces, i);
        if (!is_temporary(pieces, piece))
            amount_add(has_releases(piece) ? &released : &untouched,
                       (struct amount){piece->allocated_bytes, piece->allocations});
    }
    /* TensorRT loads an engine through a stream that it destroys afterwards. */
    if (library_named(piece_at(pieces, 0)->maker)->any_call_makes_handles && !released.bytes &&
        (untouched.bytes > LIBRARYS_OWN_BYTES || untouched.count >= released.count))
        return false;
    return released.count >= untouched.count || released.bytes > untouched.bytes;
}

/* The piece that stands for the handle: the largest of those that come and go with it. */
static const struct site *find_anchor(const struct pieces *pieces) {
    bool destroyed = some_were_destroyed(pieces);
    const struct site *anchor = NULL;
    for (size_t i = 0; i < pieces->count; i++) {
        const struct site *piece = piece_at(pieces, i);
        if (is_temporary(pieces, piece) || (destroyed && !has_releases(piece)))
            continue;
        if (!anchor || piece->allocated_bytes > anchor->allocated_bytes)
            anchor = piece;
    }
    return anchor ? anchor : piece_at(pieces, 0);
}

/* Into how many runs the births of `other` cut those of `anchor`. */
static uint64_t count_runs(const struct site *anchor, const struct site *other) {
    uint64_t runs = 1;
    size_t next = 0;
    for (size_t i = 1; i < anchor->survivor_count; i++) {
        while (next < other->survivor_count &&
               other->survivors[next].born <= anchor->survivors[i - 1].born)
            next++;
        runs +=
            next < other->survivor_count && other->survivors[next].born < anchor->survivors[i].born;
    }
    return runs;
}

/* The anchor may be made several times in one call. Then the turns that it takes with another piece
 * show where the calls end, or a piece that the last call made too is made less often. */
static uint64_t most_handles_by(const struct site *anchor, const struct site *piece) {
    if (piece->live.count >= anchor->live.count) {
        uint64_t runs = count_runs(anchor, piece);
        /* Survivors are only a sample of many, and may then miss some of the turns. */
        bool saw_all = piece->live.count == piece->survivor_count || runs <= SITE_MAX_SURVIVORS / 2;
        return saw_all ? runs : anchor->live.count;
    }
    double halfway = anchor->survivors[(anchor->survivor_count - 1) / 2].born;
    return newest_birth(piece) > halfway ? piece->live.count : anchor->live.count;
}

static uint64_t count_live_handles(const struct pieces *pieces, const struct site *anchor) {
    uint64_t handles = anchor->live.count;
    for (size_t i = 0; i < pieces->count && anchor->survivor_count; i++) {
        const struct site *piece = piece_at(pieces, i);
        if (piece == anchor || !piece->live.count)
            continue;
        uint64_t most = most_handles_by(anchor, piece);
        if (most && most < handles && anchor->live.count % most == 0)
            handles = most;
    }
    return handles;
}

static bool came_before_the_pile(const struct site *anchor, const struct site *piece) {
    return has_piled(anchor) && !piece->lives.has_replaced &&
           piece->lives.last < (anchor->lives.items->time + anchor->lives.last) / 2;
}

/* With no survivors to go by: the fewest that were made of any piece that went with the last ones.
 */
static uint64_t count_ended_handles(const struct pieces *pieces, const struct site *anchor) {
    uint64_t handles = anchor->allocations;
    if (!anchor->history.count)
        return handles;
    double halfway = (anchor->history.buckets->first + site_last_event(anchor)) / 2;
    for (size_t i = 0; i < pieces->count; i++) {
        const struct site *piece = piece_at(pieces, i);
        if (!piece->live.count && piece->history.count && site_last_event(piece) > halfway &&
            piece->allocations < handles && anchor->allocations % piece->allocations == 0 &&
            !came_before_the_pile(anchor, piece))
            handles = piece->allocations;
    }
    return handles;
}

static uint64_t scaled(uint64_t value, double factor) {
    return (uint64_t)fmin(round((double)value * factor), 0x1p63);
}

static struct bucket *scaled_buckets(struct report *report, const struct bucket *buckets,
                                     size_t count, double bytes, double objects) {
    struct bucket *copy = report_alloc(report, count, sizeof *copy);
    for (size_t i = 0; i < count; i++) {
        struct bucket from = buckets[i];
        copy[i] = (struct bucket){from.first,
                                  from.last,
                                  from.events,
                                  scaled(from.min_bytes, bytes),
                                  scaled(from.max_bytes, bytes),
                                  scaled(from.last_bytes, bytes),
                                  scaled(from.min_count, objects),
                                  scaled(from.max_count, objects),
                                  scaled(from.last_count, objects)};
    }
    return copy;
}

/* No command names a handle, whatever its pieces show. */
static void count_lives_in_handles(struct report *report, struct site *handle, double share) {
    struct lives pieces = handle->lives;
    handle->lives.items = report_alloc(report, pieces.count, sizeof *pieces.items);
    handle->lives.count = 0;
    handle->lives.unseen_reason = UNSEEN_KIND;
    for (uint64_t i = 0, before = 0; i < pieces.count; before += pieces.items[i++].size.count) {
        struct lifetime life = pieces.items[i];
        uint64_t count = scaled(before + life.size.count, share) - scaled(before, share);
        life.size = (struct amount){count * handle->largest_bytes, count};
        life.is_unseen = true;
        if (count)
            handle->lives.items[handle->lives.count++] = life;
    }
}

/* Turns the anchor's figures, which count its own objects, into those of whole handles. */
static void count_in_handles(struct report *report, struct site *handle, const struct site *anchor,
                             double share) {
    struct amount *amounts[] = {&handle->live, &handle->at_peak,          &handle->reclaimed,
                                &handle->kept, &handle->of_ended_threads, &handle->pile.top};
    for (size_t i = 0; i < sizeof amounts / sizeof(struct amount *); i++)
        amounts[i]->count = scaled(amounts[i]->count, share);
    handle->allocations = scaled(anchor->allocations, share);
    handle->pile.top.count += !handle->pile.top.count && anchor->pile.top.count;
    handle->smallest_bytes = handle->largest_bytes =
        handle->allocations ? handle->allocated_bytes / handle->allocations : 0;
    double bytes = anchor->allocated_bytes
                       ? (double)handle->allocated_bytes / (double)anchor->allocated_bytes
                       : 0;
    count_lives_in_handles(report, handle, share);
    struct history *history = &handle->history;
    history->buckets = scaled_buckets(report, history->buckets, history->count, bytes, share);
    history->recent = scaled_buckets(report, history->recent, history->recent_count, bytes, share);
    handle->survivors = report_alloc(report, anchor->survivor_count, sizeof *handle->survivors);
    handle->survivor_count = 0;
    for (size_t i = 0; i < anchor->survivor_count; i += scaled(1, 1 / share)) {
        handle->survivors[handle->survivor_count] = anchor->survivors[i];
        handle->survivors[handle->survivor_count++].bytes = handle->largest_bytes;
    }
}

static void absorb(struct site *handle, const struct site *piece, bool temporary) {
    handle->call_seconds += piece->call_seconds;
    handle->driver_bytes += temporary ? 0 : piece->driver_bytes;
    if (!memory_is_counted(piece->memory))
        return;
    handle->pile.top.bytes += temporary ? 0 : piece->pile.top.bytes;
    handle->share_at_failure.held.bytes += piece->share_at_failure.held.bytes;
    handle->allocated_bytes += temporary ? 0 : piece->allocated_bytes;
    handle->live.bytes += piece->live.bytes;
    handle->at_peak.bytes += piece->at_peak.bytes;
    handle->reclaimed.bytes += piece->reclaimed.bytes;
    handle->kept.bytes += piece->kept.bytes;
    handle->of_ended_threads.bytes += piece->of_ended_threads.bytes;
}

static struct stack from_frame(struct stack stack, int frame) {
    return (struct stack){stack.frames + frame, stack.count - (size_t)frame, stack.truncated};
}

/* The user's line does not answer for it. */
static void leave_to_library(struct site *piece, int handle_frame) {
    piece->stack = (struct stack){piece->stack.frames, (size_t)handle_frame + 1, false};
}

static const char *handle_api(struct report *report, const struct frame *frame) {
    struct short_name name = short_function_name(frame);
    const struct library *library = facts_of_frame(frame).library;
    if (library && !*name.text)
        return library->name;
    const char *method = strrchr(name.text, ':');
    const char *api = method ? method + 1 : name.text + starts_with(name.text, "pnccl");
    return report_text(report, api, strcspn(api, "_"));
}

static void gather(struct report *report, struct pieces *pieces, const int *handle_frames,
                   int *destinations) {
    for (size_t i = 0; i < pieces->count; i++) {
        const struct site *piece = piece_at(pieces, i);
        pieces->newest_birth = fmax(pieces->newest_birth, newest_birth(piece));
        pieces->has_pile |= has_piled(piece);
    }
    const struct site *anchor = find_anchor(pieces);
    int place = (int)(anchor - report->sites);
    uint64_t handles = count_live_handles(pieces, anchor);
    double share = handles
                       ? (double)handles / (double)anchor->live.count
                       : (double)count_ended_handles(pieces, anchor) / (double)anchor->allocations;
    struct site handle = *anchor;
    for (size_t i = 0; i < pieces->count; i++) {
        struct site *piece = piece_at(pieces, i);
        bool is_librarys = !handles || piece->allocations < scaled(anchor->allocations, share);
        if (piece == anchor)
            continue;
        if (piece->live.count && is_librarys) {
            leave_to_library(piece, handle_frames[pieces->members[i]]);
            continue;
        }
        absorb(&handle, piece, is_temporary(pieces, piece));
        destinations[pieces->members[i]] = place;
        piece->allocations = piece->live.count = 0;
    }
    count_in_handles(report, &handle, anchor, share);
    handle.kind = KIND_HANDLE;
    handle.stack = from_frame(anchor->stack, handle_frames[place]);
    handle.api = handle_api(report, &handle.stack.frames[0]);
    handle.hold_count = handle.retain_count = handle.handover_count = 0;
    report->sites[place] = handle;
}

static bool belongs_to_process(const struct site *site) {
    return site->made_by_runtime || site->kind == KIND_CONTEXT || site->kind == KIND_LIBRARY;
}

void gather_handles(struct report *report, const int *handle_frames) {
    uint64_t *keys = report_alloc(report, report->site_count, sizeof *keys);
    int *destinations = report_alloc(report, report->site_count, sizeof *destinations);
    for (size_t i = 0; i < report->site_count; i++) {
        destinations[i] = (int)i;
        if (handle_frames[i] < 0 || !report->sites[i].allocations ||
            report->sites[i].pool != NO_POOL || report->sites[i].segment_of != NO_POOL)
            continue;
        if (belongs_to_process(&report->sites[i])) {
            leave_to_library(&report->sites[i], handle_frames[i]);
            continue;
        }
        const struct stack *stack = &report->sites[i].stack;
        struct stack callers = from_frame(*stack, handle_frames[i] + 1);
        keys[i] =
            key_with_stack(key_with_text(0, stack->frames[handle_frames[i]].function), &callers);
    }
    struct groups groups = group_by_key(report, keys, report->site_count);
    for (size_t group = 0; group < groups.count; group++) {
        struct pieces pieces = {report->sites, group_members(&groups, group),
                                group_size(&groups, group), -1, false};
        gather(report, &pieces, handle_frames, destinations);
    }
    redirect_sites(report, destinations);
}
