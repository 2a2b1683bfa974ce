#include "tool/judge/judge.h"

#include "tool/judge/classify.h"
#include "tool/judge/passes.h"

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
}
