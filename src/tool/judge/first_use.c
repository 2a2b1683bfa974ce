/* A check since a mark sees one test or one cell, which is too short for a pile. So whatever is
 * left is a leak, unless the facts say that it cannot go on. Whether the rest does is for more runs
 * to show. */
#include "shared/pile.h"
#include "tool/judge/passes.h"
#include "tool/known/libraries.h"
#include "tool/model/holders.h"
#include "tool/model/sites.h"

/* An array keeps the events of its latest operations, and a framework its compiled code and its
 * workspaces. No Python object leads to a workspace. */
static bool is_librarys_own(const struct report *report, const struct site *site) {
    const uint64_t kinds = kind_bit(KIND_EVENT) | kind_bit(KIND_PROGRAM) | kind_bit(KIND_KERNEL) |
                           kind_bit(KIND_MODULE) | kind_bit(KIND_LIBRARY) | kind_bit(KIND_CONTEXT);
    if (!site_is_left_to_python(site))
        return false;
    if (kinds & kind_bit(site->kind))
        return true;
    return report->knows_holders && !site->holder_count && site->live.bytes &&
           (site->pool != NO_POOL || site->judged.owner == OWNER_FRAMEWORK);
}

bool is_there_for_next_use(struct report *report, const struct site *site) {
    bool is_pile = site->judged.trend.conclusion == CONCLUSION_LEAK &&
                   site->pile.rounds >= PILE_LEAST && site->live.count >= PILE_LEAST;
    const struct holder *holder = site_holder(site);
    return !is_pile && (is_librarys_own(report, site) || (holder && holder->bound));
}
