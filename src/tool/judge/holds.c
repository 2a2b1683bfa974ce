/* The findings of what the program has released, and another of its handles keeps alive. */
#include "tool/judge/classify.h"
#include "tool/judge/passes.h"

static void add_hold(struct report *report, int index, const struct hold *hold) {
    const struct site *holder = &report->sites[hold->holder];
    const struct site *blamed = site_to_blame(report, holder);
    if (blamed->judged.owner != OWNER_USER)
        return;
    struct finding *finding = report_add_finding(report, FINDING_HELD);
    finding->site = index;
    finding->holder = hold->holder;
    finding->count = hold->held.count;
    finding->bytes = hold->held.bytes;
    finding->api = holder->api;
    finding->stack = holder->stack;
}

void find_holds(struct report *report) {
    for (size_t i = 0; i < report->site_count; i++)
        for (size_t j = 0; j < report->sites[i].hold_count; j++)
            if (report->sites[i].holds[j].holder != NO_SITE)
                add_hold(report, (int)i, &report->sites[i].holds[j]);
}
