#include "tool/load/identify.h"

#include "tool/base/pattern.h"
#include "tool/load/stacks.h"
#include "tool/model/sites.h"

static bool is_code_or_context(enum kind kind) {
    return kind == KIND_CONTEXT || kind == KIND_MODULE || kind == KIND_LIBRARY;
}

/* The runtime sets itself up inside whichever of its calls comes first. */
static bool is_runtime_setup(const struct site *site, struct stack_reading reading) {
    if (site->made_by_runtime)
        return true;
    return is_code_or_context(site->kind) && reading.runtime_call &&
           !matches_any(reading.runtime_call, PATTERNS("^cudaLibraryLoad", "^cudaGreenCtx"));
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

static void name_site(struct site *site, struct stack_reading reading) {
    if (is_runtime_setup(site, reading)) {
        site->made_by_runtime = true;
        drop_user_frames(&site->stack);
        return;
    }
    if (reading.runtime_call && api_traits[site->gpu_api].has_runtime_layer &&
        site->kind != KIND_POOL_BLOCK)
        site->api = reading.runtime_call;
    if (!reading.maker)
        return;
    site->maker = reading.maker->name;
    site->in_pool = reading.in_pool;
    site->in_handle_call = reading.handle_frame >= 0;
    if (reading.maker->role == ROLE_TOOLKIT && is_code_or_context(site->kind) &&
        !site->in_handle_call)
        drop_user_frames(&site->stack);
}

void identify_sites(struct report *report) {
    struct stack_reader reader = {.report = report};
    int *handle_frames = report_alloc(report, report->site_count, sizeof *handle_frames);
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        struct stack_reading reading = read_stack(&reader, &site->stack);
        name_site(site, reading);
        name_pool_site(report, site);
        handle_frames[i] = reading.handle_frame;
        for (size_t j = 0; j < site->retain_count; j++)
            read_stack(&reader, &site->retains[j].stack);
        for (size_t j = 0; j < site->handover_count; j++)
            read_stack(&reader, &site->handovers[j].stack);
    }
    for (size_t i = 0; i < report->finding_count; i++) {
        struct finding *finding = &report->findings[i];
        struct stack_reading reading = read_stack(&reader, &finding->stack);
        if (reading.runtime_call && finding->pool == NO_POOL)
            finding->api = reading.runtime_call;
    }
    for (size_t i = 0; i < report->peak_facts.span_count; i++)
        if (report->peak_facts.spans[i].last_use.count)
            read_stack(&reader, &report->peak_facts.spans[i].last_use);
    key_index_free(&reader.seen);
    gather_handles(report, handle_frames);
    merge_sites(report);
    sum_sites(report);
    sum_pools(report);
}
