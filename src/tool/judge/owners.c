/* Who is to release what a site made, and which of the user's lines answers for it. */
#include "tool/judge/classify.h"
#include "tool/judge/passes.h"
#include "tool/model/names.h"

#include <string.h>

/* How many of the user's frames may be helpers that every allocation goes through. */
enum { MAX_HELPER_DEPTH = 8 };

/* OpenCV releases the last UMats of a run only at its next allocation, which never comes. */
enum { MAX_PENDING_UMATS = 2 };

enum { BIN_LEADING_BITS = 5, LEAST_BIN_BYTES = 255 };

static bool is_code_or_context(enum kind kind) {
    return kind == KIND_CONTEXT || kind == KIND_MODULE || kind == KIND_LIBRARY;
}

/* The runtime sets itself up inside whichever of its calls comes first. */
static bool is_runtime_setup(const struct site *site, struct stack_reading reading) {
    if (site->made_by_runtime)
        return true;
    return is_code_or_context(site->kind) && reading.runtime_call &&
           !has_mark(reading.runtime_call, "^cudaLibraryLoad|^cudaGreenCtx");
}

static bool can_be_reserve(const struct site *site) {
    return memory_is_counted(site->memory) || site->kind == KIND_ADDRESS_RANGE ||
           (site->kind == KIND_MAPPING && !site->is_opencl);
}

/* PyOpenCL's module is stripped, but its pool gives itself away: it rounds each size up to one that
 * has a few leading bits and then only ones. */
static bool is_bin_size(uint64_t bytes) {
    uint64_t next = bytes + 1;
    return bytes >= LEAST_BIN_BYTES && next &&
           next >> __builtin_ctzll(next) < 1U << BIN_LEADING_BITS;
}

static bool is_pyopencl_pool(const struct site *site) {
    return strcmp(site->library, "PyOpenCL") == 0 && is_bin_size(site->largest_bytes) &&
           (site->smallest_bytes < LEAST_BIN_BYTES || is_bin_size(site->smallest_bytes));
}

static enum owner owner_by_maker(const struct site *site, struct stack_reading reading) {
    if (site->kind == KIND_POOL_BLOCK)
        return OWNER_FRAMEWORK;
    if ((reading.in_pool || is_pyopencl_pool(site)) && can_be_reserve(site) &&
        reading.handle_frame < 0)
        return OWNER_POOL;
    if (reading.maker->role == ROLE_TOOLKIT)
        return OWNER_RUNTIME;
    enum kind kind = reading.handle_frame >= 0 ? KIND_HANDLE : site->kind;
    if (reading.maker->role == ROLE_BINDING && !(reading.maker->cached_kinds & kind_bit(kind)))
        return OWNER_USER;
    return OWNER_FRAMEWORK;
}

/* Which of the user's lines happened to set the runtime up is of no account, and would only be
 * mistaken for a leak at that line. */
static void drop_user_frames(struct stack *stack) {
    size_t count = 0;
    while (count < stack->count && !stack->frames[count].is_user)
        count++;
    if (count && count < stack->count)
        *stack = (struct stack){stack->frames, count, false};
}

void attribute_site(struct site *site, struct stack_reading reading) {
    if (is_runtime_setup(site, reading)) {
        site->owner = OWNER_RUNTIME;
        site->made_by_runtime = true;
        drop_user_frames(&site->stack);
        return;
    }
    if (reading.runtime_call && !site->is_opencl && site->kind != KIND_POOL_BLOCK)
        site->api = reading.runtime_call;
    if (reading.maker) {
        site->library = reading.maker->name;
        site->owner = owner_by_maker(site, reading);
    }
    if (site->owner == OWNER_RUNTIME && is_code_or_context(site->kind) && reading.handle_frame < 0)
        drop_user_frames(&site->stack);
}

/* OpenCV's pool is small, and off on most devices. */
static bool are_leaked_umats(const struct site *site) {
    return strcmp(site->library, "OpenCV") == 0 &&
           (site->trend.verdict == VERDICT_GROWING ||
            (site->live.count > MAX_PENDING_UMATS && site->live.count == site->allocations));
}

/* What a library keeps for itself has a bound: what grows, it holds for the user. And while the
 * program runs, a framework's blocks outside its reserve are the user's arrays. */
static bool is_users_after_all(const struct report *report, const struct site *site) {
    if (site->owner == OWNER_POOL)
        return are_leaked_umats(site);
    bool is_running = report->reason != REASON_EXIT && report->reason != REASON_ABRUPT;
    bool is_array =
        site->owner == OWNER_FRAMEWORK && site->memory != MEMORY_NONE && site->kind != KIND_HANDLE;
    return site->trend.verdict == VERDICT_GROWING || (is_running && is_array);
}

void settle_owners(struct report *report) {
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        if (site->live.count && site->kept.count >= site->live.count)
            site->owner = OWNER_KEPT;
        else if (is_users_after_all(report, site))
            site->owner = OWNER_USER;
    }
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        const struct site *holder = site_to_blame(report, site);
        if (holder->owner != OWNER_USER && holder != site && site->owner == OWNER_USER) {
            site->owner = holder->owner;
            site->library = holder->library;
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

static bool is_suspect(const struct report *report, const struct site *site) {
    return site_standing(report, site) <= STANDING_UNRELEASED;
}

void choose_user_frames(struct report *report) {
    struct key_index healthy = {0};
    for (size_t i = 0; i < report->site_count; i++) {
        struct callers callers = callers_of(&report->sites[i]);
        for (size_t j = 0; j < callers.count && !is_suspect(report, &report->sites[i]); j++)
            key_index_add(&healthy, callers.keys[j]);
    }
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        site->user_frame = innermost_user_frame(&site->stack);
        if (!is_suspect(report, site))
            continue;
        struct callers callers = callers_of(site);
        size_t depth = 0;
        while (depth < callers.count && key_index_has(&healthy, callers.keys[depth]))
            depth++;
        if (depth < callers.count)
            site->user_frame = callers.frames[depth];
    }
    key_index_free(&healthy);
}
