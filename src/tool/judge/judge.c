#include "tool/judge/judge.h"

#include "tool/judge/classify.h"
#include "tool/judge/passes.h"
#include "tool/render/wording.h"

#include <string.h>

static void read_other_stacks(struct stack_reader *reader, struct site *site) {
    for (size_t i = 0; i < site->retain_count; i++)
        read_stack(reader, &site->retains[i].stack);
    for (size_t i = 0; i < site->handover_count; i++)
        read_stack(reader, &site->handovers[i].stack);
}

/* Returns, for each site, the frame of the call that made a library's handle, or -1. */
static int *read_stacks(struct report *report) {
    struct stack_reader reader = {.report = report};
    int *handle_frames = report_alloc(report, report->site_count, sizeof *handle_frames);
    for (size_t i = 0; i < report->site_count; i++) {
        struct stack_reading reading = read_stack(&reader, &report->sites[i].stack);
        attribute_site(&report->sites[i], reading);
        handle_frames[i] = reading.handle_frame;
        read_other_stacks(&reader, &report->sites[i]);
    }
    for (size_t i = 0; i < report->finding_count; i++) {
        struct finding *finding = &report->findings[i];
        struct stack_reading reading = read_stack(&reader, &finding->stack);
        if (reading.runtime_call)
            finding->api = reading.runtime_call;
    }
    key_index_free(&reader.seen);
    return handle_frames;
}

void analysis_mark_user_frames(struct report *report) {
    struct stack_reader reader = {.report = report};
    for (size_t i = 0; i < report->site_count; i++) {
        read_stack(&reader, &report->sites[i].stack);
        report->sites[i].user_frame = innermost_user_frame(&report->sites[i].stack);
    }
    for (size_t i = 0; i < report->finding_count; i++)
        read_stack(&reader, &report->findings[i].stack);
    key_index_free(&reader.seen);
}

static bool is_pytorch_pool(const struct site *site) {
    return site->owner == OWNER_POOL && site->memory == MEMORY_DEVICE &&
           strcmp(site->library, "PyTorch") == 0;
}

static void check_pool_hook(struct report *report) {
    bool has_pool = false;
    bool has_blocks = false;
    for (size_t i = 0; i < report->site_count; i++) {
        has_pool |= is_pytorch_pool(&report->sites[i]);
        has_blocks |= strcmp(report->sites[i].api, "CUDACachingAllocator::allocate") == 0;
    }
    if (report->pools_requested && has_pool && !has_blocks)
        report_add_text(report, &report->blind_spots,
                        "GPULEAK_POOLS is set, but PyTorch reported no blocks, so the inside of "
                        "its pool was not seen.");
}

static const char *advice_for(struct report *report, const struct site *site) {
    const struct library *library = library_named(site->library);
    bool is_umat = site->kind == KIND_BUFFER && strcmp(site->library, "OpenCV") == 0;
    if ((site->owner == OWNER_POOL || is_umat) && library && library->pool_advice) {
        bool is_on = report->pools_requested && is_pytorch_pool(site);
        return is_on ? "" : library->pool_advice;
    }
    if (site_standing(report, site) > STANDING_UNRELEASED)
        return "";
    const struct site *blamed = site_to_blame(report, site);
    if (blamed != site)
        return report_format(report, "It is held by the %s made %s. %s",
                             say_kind(report, blamed->kind, 1), say_place(report, blamed),
                             say_how_to_release(report, blamed));
    const char *release = say_how_to_release(report, site);
    if (!site->retain_count)
        return release;
    return report_format(
        report, "%s %s retained it, and each retain needs a release of its own. %s",
        site->retains[0].api, say_stack_place(report, &site->retains[0].stack), release);
}

void analyse(struct report *report) {
    const struct workload *workload = workload_of(report);
    gather_handles(report, read_stacks(report));
    merge_sites(report);
    check_pool_hook(report);
    judge_sites(report, workload);
    settle_owners(report);
    choose_user_frames(report);
    judge_footprint(report);
    estimate_limits(report);
    sort_sites(report);
    for (size_t i = 0; i < report->site_count; i++)
        report->sites[i].advice = advice_for(report, &report->sites[i]);
    explain_failures(report);
    find_holds(report);
    find_patterns(report, workload);
}

static struct amount counted(const struct site *site, struct amount amount) {
    return (struct amount){memory_is_counted(site->memory) ? amount.bytes : 0, amount.count};
}

static void add_to_totals(struct report *report, const struct site *site) {
    struct totals *totals = &report->totals;
    struct amount live = counted(site, site->live);
    struct amount owned = counted(site, site_unreleased(site));
    totals->live_bytes += live.bytes;
    totals->live_count += live.count;
    totals->allocations += site->allocations;
    amount_add(&totals->by_memory[site->memory], site->live);
    amount_add(&totals->by_owner[site->owner], owned);
    amount_add(&totals->by_owner[OWNER_KEPT],
               (struct amount){live.bytes - owned.bytes, live.count - owned.count});
    if (site->suppressed)
        amount_add(&totals->suppressed, live);
}

void analysis_summarise(struct report *report) {
    struct totals *totals = &report->totals;
    *totals = (struct totals){.peak_bytes = totals->peak_bytes,
                              .peak_time = totals->peak_time,
                              .dropped = totals->dropped};
    for (size_t i = 0; i < report->site_count; i++)
        add_to_totals(report, &report->sites[i]);
    write_diagnosis(report);
}

bool report_needs_attention(const struct report *report) {
    /* After an abrupt end, nothing tells what was in use from what was forgotten. */
    enum standing worrying =
        report->reason == REASON_ABRUPT ? STANDING_IN_USE : STANDING_UNRELEASED;
    for (size_t i = 0; i < report->site_count; i++)
        if (site_standing(report, &report->sites[i]) <= worrying)
            return true;
    for (size_t i = 0; i < report->finding_count; i++)
        if (finding_matters(report, &report->findings[i]))
            return true;
    return report->blind_spots.count || report->totals.dropped ||
           unexplained_growth(report) != GAUGE_COUNT;
}
