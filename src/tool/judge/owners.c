/* Who is to release what a site made, and which of the user's lines answers for it. */
#include "tool/judge/classify.h"
#include "tool/judge/passes.h"
#include "tool/known/libraries.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"

#include <string.h>

/* How many of the user's frames may be helpers that every allocation goes through. */
enum { MAX_HELPER_DEPTH = 8 };

/* What a library makes once to be able to work at all. Its user is given no way to release those.
 */
static bool is_librarys_set_up(const struct site *site) {
    const uint64_t kinds = kind_bit(KIND_CONTEXT) | kind_bit(KIND_QUEUE) | kind_bit(KIND_STREAM) |
                           kind_bit(KIND_PROGRAM) | kind_bit(KIND_KERNEL) | kind_bit(KIND_MODULE) |
                           kind_bit(KIND_LIBRARY) | kind_bit(KIND_SAMPLER) |
                           kind_bit(KIND_SUB_DEVICE);
    if (!(kinds & kind_bit(site->kind)) || !site->live.count)
        return false;
    for (size_t i = 0; i < site->stack.count && !site->stack.frames[i].is_user; i++)
        if (facts_of_frame(&site->stack.frames[i]).origin == ORIGIN_PACKAGE)
            return true;
    return false;
}

/* An interpreter does not always free its arrays when it exits. */
static bool is_users_block(const struct site *site, const struct library *maker) {
    bool is_own = false;
    bool is_native = true;
    for (size_t i = 0; i < site->stack.count && maker->role == ROLE_BINDING; i++) {
        const struct frame *frame = &site->stack.frames[i];
        is_native &= frame->language == LANGUAGE_NATIVE;
        is_own =
            is_own || (is_native && frame->is_user && facts_of_frame(frame).origin == ORIGIN_OWN);
    }
    return maker->user_frees_blocks || (is_own && is_native);
}

static bool is_pools_bookkeeping(const struct site *site) {
    return site->in_pool && library_of_site(site)->pool_kinds & kind_bit(site->kind);
}

static enum owner owner_by_maker(const struct site *site) {
    const struct library *maker = library_of_site(site);
    if (site->made_by_runtime || site->is_released || is_pools_bookkeeping(site))
        return OWNER_RUNTIME;
    if (!*site->maker)
        return is_librarys_set_up(site) ? OWNER_FRAMEWORK : OWNER_USER;
    if (site->segment_of != NO_POOL)
        return OWNER_POOL;
    if (site->kind == KIND_POOL_BLOCK)
        return is_users_block(site, maker) ? OWNER_USER : OWNER_FRAMEWORK;
    if (site->in_pool && site->memory != MEMORY_NONE)
        return OWNER_FRAMEWORK;
    if (maker->role == ROLE_TOOLKIT)
        return site->kind == KIND_HANDLE ? OWNER_USER : OWNER_RUNTIME;
    enum kind kind = site->in_handle_call ? KIND_HANDLE : site->kind;
    if (maker->role == ROLE_BINDING && !(maker->cached_kinds & kind_bit(kind)))
        return OWNER_USER;
    return OWNER_FRAMEWORK;
}

/* A library's object may outlast the context that ended its handle, and then releases that in vain.
 */
static bool is_librarys_late_release(const struct report *report, const struct finding *finding) {
    if (finding->type != FINDING_FAILED_RELEASE ||
        (finding->fault != FAULT_SECOND_RELEASE && finding->fault != FAULT_UNKNOWN_HANDLE))
        return false;
    const struct library *library = NULL;
    for (size_t i = 0; !library && i < finding->stack.count && !finding->stack.frames[i].is_user;
         i++)
        library = facts_of_frame(&finding->stack.frames[i]).library;
    for (size_t i = 0; library && library->releases_once && i < report->site_count; i++)
        if (report->sites[i].reclaimed.count && library_named(report->sites[i].maker) == library)
            return true;
    return false;
}

static void drop_late_releases(struct report *report) {
    size_t kept = 0;
    for (size_t i = 0; i < report->finding_count; i++)
        if (!is_librarys_late_release(report, &report->findings[i]))
            report->findings[kept++] = report->findings[i];
    report->finding_count = kept;
}

void assign_owners(struct report *report) {
    drop_late_releases(report);
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        site->judged.library = site->maker;
        site->judged.owner = owner_by_maker(site);
    }
}

/* What TensorRT's own threads make for a context goes with it, and the context has the line. */
static bool is_part_of_a_handle(const struct report *report, const struct site *site) {
    if (!library_of_site(site)->any_call_makes_handles || innermost_user_frame(&site->stack) >= 0)
        return false;
    for (const struct site *other = report->sites; other < report->sites + report->site_count;
         other++)
        if (other->kind == KIND_HANDLE && strcmp(other->maker, site->maker) == 0 &&
            (other->live.count || !site->live.count))
            return true;
    return false;
}

/* What a library keeps for itself has a bound: what grows, it holds for the user. And while the
 * program runs, a framework's blocks outside its reserve are the user's arrays. */
static bool is_users_after_all(const struct report *report, const struct site *site) {
    if (site->is_released)
        return report->reason == REASON_EXIT && site->live.count &&
               site_that_abandoned_an_event(report);
    if (site->judged.owner == OWNER_POOL || is_pools_bookkeeping(site) ||
        is_part_of_a_handle(report, site))
        return false;
    bool is_running = report->reason != REASON_EXIT;
    bool is_array = site->judged.owner == OWNER_FRAMEWORK && site->memory != MEMORY_NONE &&
                    site->kind != KIND_HANDLE;
    return site->judged.trend.conclusion == CONCLUSION_LEAK || (is_running && is_array);
}

void settle_owners(struct report *report) {
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        if (site->live.count && site->kept.count >= site->live.count)
            site->judged.owner = OWNER_KEPT;
        else if (report->since_mark && site->judged.owner != OWNER_POOL && site->live.count &&
                 is_there_for_next_use(report, site))
            site->judged.owner = *site->judged.library ? OWNER_FRAMEWORK : OWNER_KEPT;
        else if (is_users_after_all(report, site))
            site->judged.owner = OWNER_USER;
    }
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        const struct site *holder = site_to_blame(report, site);
        if (holder->judged.owner != OWNER_USER && holder != site &&
            site->judged.owner == OWNER_USER) {
            site->judged.owner = holder->judged.owner;
            site->judged.library = holder->judged.library;
        }
    }
}

/* The user's frames from the innermost outwards, each with a key for the way from there to the
 * allocation. */
struct callers {
    int frames[MAX_HELPER_DEPTH];
    uint64_t keys[MAX_HELPER_DEPTH];
    size_t count;
};

static struct callers callers_of(const struct site *site) {
    struct callers callers = {.count = 0};
    uint64_t key = key_with_number(0, site->kind);
    int first = innermost_user_frame(&site->stack);
    for (int i = first; i >= 0 && (size_t)i < site->stack.count; i++) {
        if (!site->stack.frames[i].is_user || callers.count == MAX_HELPER_DEPTH)
            continue;
        key = key_with_frame(key, &site->stack.frames[i]);
        callers.frames[callers.count] = i;
        callers.keys[callers.count++] = key;
    }
    return callers;
}

static bool is_to_blame(const struct site *site) {
    return site->judged.standing <= STANDING_GROWING ||
           site->share_at_failure.pinned_bytes > 2 * site->share_at_failure.held.bytes;
}

void choose_user_frames(struct report *report) {
    struct key_index healthy = {0};
    for (size_t i = 0; i < report->site_count; i++) {
        struct callers callers = callers_of(&report->sites[i]);
        for (size_t j = 0; j < callers.count && !is_to_blame(&report->sites[i]); j++)
            key_index_add(&healthy, callers.keys[j]);
    }
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        site->judged.user_frame = innermost_user_frame(&site->stack);
        if (!is_to_blame(site))
            continue;
        struct callers callers = callers_of(site);
        size_t depth = 0;
        while (depth < callers.count && key_index_has(&healthy, callers.keys[depth]))
            depth++;
        if (depth < callers.count)
            site->judged.user_frame = callers.frames[depth];
    }
    key_index_free(&healthy);
}
