/* The findings that show in how a site behaves: freed at shutdown, released late, and churn. */
#include "tool/base/terminal.h"
#include "tool/judge/classify.h"
#include "tool/judge/passes.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"
#include "tool/render/wording.h"

#include <string.h>

enum {
    OPENCV_ALLOCATOR_FRAMES = 2, /* between UMat::create and the driver */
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

static void find_freed_at_shutdown(struct report *report, const struct workload *workload,
                                   const struct site *site) {
    struct amount released = {0};
    if (site->trend.verdict != VERDICT_GROWING)
        return;
    if (!trend_freed_at_shutdown(report, workload, site, &released)) {
        if (site->live.count)
            return;
        released = site_greatest(site);
    }
    struct finding *finding = add_at(report, FINDING_FREED_AT_SHUTDOWN, site, released);
    finding->message = report_format(
        report, "Leak %s: %s from %s piled up at %s, and only %s freed %s.",
        say_place(report, site), say_amount(report, site->kind, released), site->api,
        say_rate(report, site->kind, &site->trend),
        site->reclaimed.count > released.count / 2 ? "a reset or the end of the context"
                                                   : "the shutdown",
        released.count == 1 ? "it" : "them");
    finding->advice = *site->library
                          ? site->advice
                          : "Release each one as soon as it has been used, not at the end.";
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
    return has_mark(method, "alloc|Alloc|create|Create|acquire|Acquire|_new|new_") &&
           !has_mark(method, "realloc|Realloc|ReAlloc|recreate|Recreate|dealloc|Dealloc") &&
           !(forks_there && has_mark(function, "Mat::create$|OutputArray::create$"));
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
    bool is_in_stripped_opencv = strcmp(next->library, "OpenCV") == 0 && fork.common &&
                                 apart <= OPENCV_ALLOCATOR_FRAMES &&
                                 !*next->stack.frames[apart].function;
    return is_in_stripped_opencv ? "cv::UMat::create" : NULL;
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
    bool is_opencv = strcmp(site->library, "OpenCV") == 0;
    if (!late.count || late.count * 2 < site->allocations - site->live.count ||
        (site->owner == OWNER_POOL && !is_opencv))
        return;
    struct finding *finding = add_at(report, FINDING_LATE_RELEASE, site, late);
    finding->api = allocator;
    finding->stack = example->stack;
    finding->message = report_format(
        report, "Late release %s: %s stayed live until the next %s, %s.", say_place(report, site),
        format_bytes(late.bytes / late.count).text, finding->api, say_times(report, late.count));
    finding->advice = is_opencv ? "Make the UMat once, and reuse it."
                                : "Reuse one block, or have the library release it at once.";
}

/* Events, views, kernels and the blocks of a pool are meant to come and go. */
static bool is_worth_reusing(const struct site *site) {
    if (memory_is_counted(site->memory))
        return site->kind != KIND_GRAPH_MEMORY && !has_mark(site->api, "Async");
    return site->kind == KIND_STREAM || site->kind == KIND_QUEUE || site->kind == KIND_CONTEXT ||
           site->kind == KIND_PROGRAM || site->kind == KIND_MODULE || site->kind == KIND_HANDLE ||
           site->kind == KIND_GRAPH_EXEC || site->kind == KIND_IPC_MEMORY;
}

static void find_churn(struct report *report, const struct site *site) {
    uint64_t ended = site->live.count + site->reclaimed.count;
    uint64_t pairs = site->allocations > ended ? site->allocations - ended : 0;
    if (site->owner != OWNER_USER || site->trend.verdict == VERDICT_GROWING ||
        !is_worth_reusing(site) || pairs < LEAST_CHURN_PAIRS ||
        site->largest_bytes / 2 > site->smallest_bytes ||
        pairs / LEAST_CHURN_TURNOVER < site_greatest(site).count)
        return;
    uint64_t each = site->allocated_bytes / site->allocations;
    struct finding *finding =
        add_at(report, FINDING_CHURN, site, (struct amount){each * pairs, pairs});
    finding->api = site->api;
    finding->seconds = site->call_seconds;
    finding->message =
        report_format(report, "Churn %s: %s made and released the same %s%s%s %s, which took %s.",
                      say_place(report, site), site->api, each ? format_bytes(each).text : "",
                      each ? " " : "", say_kind(report, site->kind, 1), say_times(report, pairs),
                      format_duration(site->call_seconds).text);
    finding->advice = "Make it once, and reuse it.";
}

void find_patterns(struct report *report, const struct workload *workload) {
    for (size_t i = 0; i < report->site_count; i++) {
        find_freed_at_shutdown(report, workload, &report->sites[i]);
        find_late_release(report, &report->sites[i]);
        find_churn(report, &report->sites[i]);
    }
}
