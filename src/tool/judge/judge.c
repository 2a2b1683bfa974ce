#include "tool/judge/judge.h"

#include "tool/judge/classify.h"
#include "tool/judge/passes.h"
#include "tool/model/names.h"

void judge(struct report *report) {
    assign_owners(report);
    judge_sites(report);
    judge_reserves(report);
    settle_owners(report);
    judge_footprint(report);
    estimate_limits(report);
    classify(report);
    choose_user_frames(report);
    find_patterns(report);
    classify(report);
    sort_sites(report);
    find_holds(report);
    classify(report);
    quote_sources(report);
    judge_accounts(report);
}

void judge_as_mine(struct report *report, const char *patterns) {
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        for (struct frame *frame = site->stack.frames;
             frame < site->stack.frames + site->stack.count; frame++)
            if (!frame->is_user && frame_is_mine(frame, patterns)) {
                frame->is_user = true;
                site->judged.source = "";
            }
    }
    choose_user_frames(report);
}
