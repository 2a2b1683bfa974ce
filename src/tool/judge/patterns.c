/* The findings that show in how a site behaves: freed at shutdown, released late, queued, and
 * churn. */
#include "tool/judge/passes.h"
#include "tool/known/libraries.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"

#include <string.h>

enum {
    MOST_IN_FLIGHT = 3,
    LEAST_CHURN_PAIRS = 20,
    LEAST_CHURN_TURNOVER = 8, /* releases for each object that was live at one time */
};

static struct finding *add_at(struct report *report, enum finding_type type,
                              const struct site *site, struct amount amount) {
    struct finding *finding = report_add_finding(report, type);
    finding->site = (int)(site - report->sites);
    finding->count = amount.count;
    finding->bytes = amount.bytes;
    return finding;
}

static void find_freed_at_shutdown(struct report *report, const struct site *site) {
    struct amount kept = site->pile.kept;
    if (report->reason == REASON_EXIT && site->judged.trend.conclusion == CONCLUSION_LEAK &&
        site->live.count <= kept.count / 2)
        add_at(report, FINDING_FREED_AT_SHUTDOWN, site,
               (struct amount){kept.bytes > site->live.bytes ? kept.bytes - site->live.bytes : 0,
                               kept.count - site->live.count});
}

static bool is_same_call(const struct frame *left, const struct frame *right) {
    return left->offset == right->offset && left->line == right->line &&
           strcmp(left->function, right->function) == 0 && strcmp(left->module, right->module) == 0;
}

static const struct frame *from_outside(const struct stack *stack, size_t depth) {
    return &stack->frames[stack->count - 1 - depth];
}

/* Where two stacks part, going inwards. */
struct fork {
    const struct frame *function; /* the innermost named one that both are in, or NULL */
    bool is_in_function;          /* and not in a nameless one that it calls */
    size_t common;                /* frames that are the same in both */
};

static struct fork find_fork(const struct stack *one, const struct stack *other) {
    struct fork fork = {0};
    for (; fork.common < one->count && fork.common < other->count; fork.common++) {
        const struct frame *frame = from_outside(one, fork.common);
        const struct frame *twin = from_outside(other, fork.common);
        if (*frame->function && strcmp(frame->function, twin->function) == 0) {
            fork.function = frame;
            fork.is_in_function = !is_same_call(frame, twin);
        }
        if (!is_same_call(frame, twin))
            break;
    }
    return fork;
}

static bool is_allocator(const char *function, bool forks_there) {
    const char *method = strrchr(function, ':') ? strrchr(function, ':') + 1 : function;
    return matches_any(method, PATTERNS("alloc", "Alloc", "create", "Create", "acquire", "Acquire",
                                        "_new", "new_")) &&
           !matches_any(method, PATTERNS("realloc", "Realloc", "ReAlloc", "recreate", "Recreate",
                                         "dealloc", "Dealloc")) &&
           !(forks_there &&
             matches_any(function, PATTERNS("Mat::create$", "OutputArray::create$")));
}

/* The name of the library's allocating function in which a release took place, or NULL. Stacks
 * cannot tell one call from two at the same line, so a function that merely uses a temporary must
 * not count, nor one that is asked to replace a block. */
static const char *allocator_that_released(struct report *report, const struct handover *handover) {
    if (handover->next == NO_SITE)
        return NULL;
    const struct site *next = &report->sites[handover->next];
    struct fork fork = find_fork(&next->stack, &handover->stack);
    const struct frame *frame = fork.function;
    if (frame && frame->language == LANGUAGE_NATIVE && !(frame->is_user && frame->in_program)) {
        struct short_name name = short_function_name(frame);
        if (is_allocator(name.text, fork.is_in_function))
            return report_format(report, "%s", name.text);
    }
    size_t apart = next->stack.count - fork.common;
    const struct library *library = library_of_site(next);
    bool is_in_stripped_allocator = library->late_allocator && fork.common &&
                                    apart <= library->late_allocator_frames &&
                                    !*next->stack.frames[apart].function;
    return is_in_stripped_allocator ? library->late_allocator : NULL;
}

static void find_late_release(struct report *report, const struct site *site) {
    struct amount late = {0};
    const struct handover *example = NULL;
    const char *allocator = NULL;
    for (size_t i = 0; i < site->handover_count; i++) {
        const struct handover *handover = &site->handovers[i];
        const char *function = allocator_that_released(report, handover);
        if (!function)
            continue;
        amount_add(&late, handover->released);
        if (!example || handover->released.count > example->released.count) {
            example = handover;
            allocator = function;
        }
    }
    /* A pool that empties its cache when memory is short does so only now and then. */
    if (!late.count || late.count * 2 < site->allocations - site->live.count ||
        (site->judged.owner == OWNER_POOL && !library_of_site(site)->late_allocator))
        return;
    struct finding *finding = add_at(report, FINDING_LATE_RELEASE, site, late);
    finding->api = allocator;
    finding->stack = example->stack;
}

/* Events, views, kernels and the blocks of a pool are meant to come and go. */
static bool is_worth_reusing(const struct site *site) {
    if (memory_is_counted(site->memory))
        return site->kind != KIND_GRAPH_MEMORY && !matches_any(site->api, PATTERNS("Async"));
    return site->kind == KIND_STREAM || site->kind == KIND_QUEUE || site->kind == KIND_CONTEXT ||
           site->kind == KIND_PROGRAM || site->kind == KIND_MODULE || site->kind == KIND_HANDLE ||
           site->kind == KIND_GRAPH_EXEC || site->kind == KIND_IPC_MEMORY;
}

static void find_churn(struct report *report, const struct site *site) {
    uint64_t ended = site->live.count + site->reclaimed.count;
    uint64_t pairs = site->allocations > ended ? site->allocations - ended : 0;
    if (site->judged.owner != OWNER_USER || site->judged.is_leak ||
        site->judged.trend.verdict == VERDICT_GROWING || !is_worth_reusing(site) ||
        pairs < LEAST_CHURN_PAIRS || site->largest_bytes / 2 > site->smallest_bytes ||
        pairs / LEAST_CHURN_TURNOVER < site_greatest(site).count)
        return;
    uint64_t each = site->allocated_bytes / site->allocations;
    struct finding *finding =
        add_at(report, FINDING_CHURN, site, (struct amount){each * pairs, pairs});
    finding->api = site->api;
    finding->seconds = site->call_seconds;
}

/* A few buffers in flight are what a queue is for. */
static void find_queued(struct report *report, const struct site *site) {
    if (site->at_peak.count > MOST_IN_FLIGHT)
        add_at(report, FINDING_QUEUED, site, site->at_peak);
}

void find_patterns(struct report *report) {
    for (size_t i = 0; i < report->site_count && !report->since_mark; i++) {
        if (report->sites[i].is_released) {
            find_queued(report, &report->sites[i]);
            continue;
        }
        find_freed_at_shutdown(report, &report->sites[i]);
        find_late_release(report, &report->sites[i]);
        find_churn(report, &report->sites[i]);
    }
}
