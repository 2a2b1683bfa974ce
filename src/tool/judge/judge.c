#include "tool/judge/judge.h"

#include "tool/judge/classify.h"
#include "tool/judge/passes.h"
#include "tool/known/libraries.h"

#include <string.h>

static void check_pool_hook(struct report *report) {
    const struct library *hooked = NULL;
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        if (site->judged.owner == OWNER_POOL && site->memory == MEMORY_DEVICE &&
            library_of_site(site)->block_api)
            hooked = library_of_site(site);
    }
    for (size_t i = 0; hooked && i < report->site_count; i++)
        if (strcmp(report->sites[i].api, hooked->block_api) == 0)
            return;
    if (report->pools_requested && hooked)
        report_add_notice(report, BLIND_POOL_UNSEEN, hooked->name, 0);
}

void judge(struct report *report) {
    const struct workload *workload = workload_of(report);
    assign_owners(report);
    check_pool_hook(report);
    judge_sites(report, workload);
    settle_owners(report);
    judge_footprint(report);
    estimate_limits(report);
    classify(report);
    choose_user_frames(report);
    sort_sites(report);
    find_holds(report);
    find_patterns(report, workload);
    classify(report);
}
