/* A check since a mark sees one test or one cell, which is too short for a pile. So whatever is
 * left is a leak, unless it is there to be used by the next one. */
#include "shared/pile.h"
#include "tool/judge/passes.h"
#include "tool/known/libraries.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"

#include <string.h>

/* An array keeps the events of its latest operations, and a framework its workspaces. */
static bool is_librarys_own(const struct report *report, const struct site *site) {
    if (!site_is_left_to_python(site))
        return false;
    if (site->kind == KIND_EVENT)
        return true;
    return report->knows_holders && !site->holder_count && site->live.bytes &&
           (site->pool != NO_POOL || site->judged.owner == OWNER_FRAMEWORK);
}

/* Whether the holder is a variable of the installed package that made it. */
static bool is_in_a_package(struct report *report, const struct site *site, const char *path) {
    const char *folder = report_format(report, "-packages/%.*s/", (int)strcspn(path, "."), path);
    for (size_t i = 0; i < site->stack.count && !site->stack.frames[i].is_user; i++)
        if (strstr(site->stack.frames[i].file, folder))
            return true;
    return false;
}

/* Whether a function of the holder's module made it, for another function that called it. */
static bool was_made_by_a_helper(struct report *report, const struct site *site, const char *path) {
    int length = (int)strcspn(path, ".");
    const char *file = report_format(report, "/%.*s.py", length, path);
    const char *folder = report_format(report, "/%.*s/", length, path);
    bool has_helper = false;
    for (const struct frame *frame = site->stack.frames;
         frame < site->stack.frames + site->stack.count; frame++) {
        if (frame->is_user && has_helper)
            return true;
        has_helper |= frame->is_user && (strstr(frame->file, file) || strstr(frame->file, folder));
    }
    return false;
}

static bool is_first_use_cache(struct report *report, const struct site *site) {
    const struct holder *holder = site_holder(site);
    if (!holder || !holder_is_named(holder) || holder->cause == CAUSE_GARBAGE)
        return false;
    if (holder->cause == CAUSE_LRU_CACHE || holder->cause == CAUSE_COMPILE_CACHE ||
        holder->cause == CAUSE_GRADIENTS || holder->cause == CAUSE_OPTIMIZER ||
        strstr(holder->path, "<lru_cache>") || is_in_a_package(report, site, holder->path))
        return true;
    /* What an imported module's helper keeps in one variable cannot pile up, and a dict that is
     * called a cache is looked into again. */
    bool is_bounded = holder->cause == CAUSE_VARIABLE || holder->cause == CAUSE_PARAMETERS;
    return !*holder->local_of && was_made_by_a_helper(report, site, holder->path) &&
           (is_bounded || (holder->cause == CAUSE_DICT && strcasestr(holder->path, "cache")));
}

bool is_there_for_next_use(struct report *report, const struct site *site) {
    bool is_pile = site->judged.trend.conclusion == CONCLUSION_LEAK &&
                   site->pile.rounds >= PILE_LEAST && site->live.count >= PILE_LEAST;
    return !is_pile && (is_librarys_own(report, site) || is_first_use_cache(report, site));
}
