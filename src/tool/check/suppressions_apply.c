/* Which sites and findings the rules cover. */
#include "tool/base/pattern.h"
#include "tool/check/call_sites.h"
#include "tool/check/rules.h"
#include "tool/check/suppressions.h"
#include "tool/judge/classify.h"
#include "tool/model/names.h"

static bool leak_rule_matches(const struct rule *rule, const char *api, const struct stack *stack) {
    const char *pattern = rule->patterns.items[0];
    for (size_t i = 0; i < stack->count; i++)
        if (pattern_matches_frame(pattern, &stack->frames[i]))
            return true;
    /* The call counts as a frame, as malloc does for LeakSanitizer. */
    return pattern_matches(pattern, api);
}

/* Returns whether the rule hid anything. */
static bool apply_leak_rule(const struct rule *rule, struct report *report) {
    bool used = false;
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        if ((site->live.count || site->judged.trend.conclusion == CONCLUSION_LEAK ||
             site->judged.trend.verdict == VERDICT_GROWING) &&
            leak_rule_matches(rule, site->api, &site->stack))
            used = site->judged.suppressed = true;
    }
    for (size_t i = 0; i < report->finding_count; i++) {
        struct finding *finding = &report->findings[i];
        const struct site *site = finding->site == NO_SITE ? NULL : &report->sites[finding->site];
        if (finding->type != FINDING_ALLOCATION_FAILURE &&
            (leak_rule_matches(rule, finding->api, &finding->stack) ||
             (site && leak_rule_matches(rule, site->api, &site->stack))))
            used = finding->judged.suppressed = true;
    }
    return used;
}

/* A search for holders may come too late or be cut short, so an unknown holder is no other one. */
static bool has_holders_of(const struct rule *rule, const struct call_site *call) {
    for (size_t i = 0; rule->holders.count && i < call->holders.count; i++) {
        bool is_listed = false;
        for (size_t j = 0; j < rule->holders.count; j++)
            is_listed |= pattern_matches(rule->holders.items[j], call->holders.items[i]);
        if (!is_listed)
            return false;
    }
    return true;
}

static bool site_rule_matches(const struct rule *rule, const struct call_site *call) {
    if ((rule->kind != ANY_KIND && rule->kind != call->kind) ||
        rule->patterns.count != call->frame_count ||
        rule->takes_any_callers != call->is_singleton || !has_holders_of(rule, call))
        return false;
    for (size_t i = 0; i < call->frame_count; i++) {
        const char *pattern = rule->patterns.items[i];
        bool is_lone_star = pattern[0] == '*' && !pattern[1]; /* also a frame without any name */
        if (!is_lone_star && !pattern_matches(pattern, call->names[i]) &&
            !pattern_matches_frame(pattern, call->frames[i]))
            return false;
        /* A build without debug info has no files, and is taken to be the same program. */
        const char *file = base_name(call->frames[i]->file);
        if (*rule->files.items[i] && *file && !pattern_matches(rule->files.items[i], file))
            return false;
    }
    return true;
}

/* The sum over the frames, or any figure from `enough` up. */
static uint64_t lines_moved(const struct rule *rule, const struct call_site *call,
                            uint64_t enough) {
    uint64_t moved = 0;
    for (size_t i = 0; i < rule->line_count && i < call->frame_count && moved < enough; i++) {
        uint64_t now = call->lines[i];
        moved += now > rule->lines[i] ? now - rule->lines[i] : rule->lines[i] - now;
    }
    return moved;
}

/* Rules choose their call sites in rounds, so that a loose fit never takes another rule's close
 * one. */
enum round { SAME_SIZE_AND_LINES, SAME_SIZE, SAME_FUNCTIONS, ROUND_COUNT };

static struct call_site *nearest_uncovered(const struct rule *rule, struct call_sites calls,
                                           enum round round) {
    struct call_site *nearest = NULL;
    /* A site that differs from a baseline in both size and place is another leak. */
    bool needs_same_lines =
        round == SAME_SIZE_AND_LINES || (round == SAME_FUNCTIONS && rule->has_budget);
    uint64_t to_beat = needs_same_lines ? 1 : UINT64_MAX;
    for (size_t i = 0; i < calls.count && to_beat; i++) {
        struct call_site *call = &calls.items[i];
        if (call->is_covered || (round != SAME_FUNCTIONS && call->size != rule->size))
            continue;
        uint64_t moved = lines_moved(rule, call, to_beat);
        if (moved < to_beat && site_rule_matches(rule, call)) {
            nearest = call;
            to_beat = moved;
        }
    }
    return nearest;
}

static uint64_t excess(uint64_t amount, uint64_t budget) {
    return amount > budget ? amount - budget : 0;
}

/* Over its budget, a call site is left for a later rule with a larger one. */
static void cover(const struct rule *rule, struct call_site *call) {
    struct amount over = {excess(call->leaked.bytes, rule->budget.bytes),
                          excess(call->leaked.count, rule->budget.count)};
    call->is_covered = !over.bytes && !over.count;
    for (size_t i = 0; i < call->site_count; i++) {
        call->sites[i]->judged.suppressed = call->is_covered;
        call->sites[i]->judged.over_baseline = over;
    }
}

static struct call_sites apply_site_rules(const struct suppressions *file, struct report *report,
                                          enum chain chain, bool *used) {
    struct call_sites calls = leaking_call_sites(report, chain);
    for (enum round round = 0; round < ROUND_COUNT; round++) {
        for (size_t i = 0; i < file->rule_count; i++) {
            const struct rule *rule = &file->rules[i];
            struct call_site *call =
                rule->is_site && !used[i] ? nearest_uncovered(rule, calls, round) : NULL;
            if (call)
                cover(rule, call);
            used[i] |= call != NULL;
        }
    }
    return calls;
}

static void remark_on_shared_rule(const struct suppressions *file, struct report *report,
                                  struct call_sites calls) {
    for (size_t i = 0; i < file->rule_count; i++) {
        const struct rule *rule = &file->rules[i];
        for (size_t j = 0; rule->is_site && j < calls.count; j++) {
            const struct call_site *call = &calls.items[j];
            struct amount over = call->sites[0]->judged.over_baseline;
            if (!call->is_covered && !over.bytes && !over.count && site_rule_matches(rule, call)) {
                report_add_notice(report, REMARK_RULE_SHARED, file->path, rule->line_number);
                return;
            }
        }
    }
}

/* A suppressed event still holds its queue, and that its context: they are the same leak. */
static void suppress_what_is_only_held(struct report *report) {
    for (size_t i = 0; i < report->site_count; i++)
        report->sites[i].judged.suppressed |=
            site_to_blame(report, &report->sites[i])->judged.suppressed;
}

/* A `site` rule accepts a leak, and so what describes that leak; not a faulty call beside it. */
static void suppress_findings_of_suppressed_sites(struct report *report) {
    for (size_t i = 0; i < report->finding_count; i++) {
        struct finding *finding = &report->findings[i];
        if ((finding->type == FINDING_HELD || finding->type == FINDING_FREED_AT_SHUTDOWN) &&
            finding->site != NO_SITE && report->sites[finding->site].judged.suppressed)
            finding->judged.suppressed = true;
    }
}

void suppressions_apply(const struct suppressions *suppressions, struct report *report) {
    if (!suppressions)
        return;
    bool *used = report_alloc(report, suppressions->rule_count, sizeof *used);
    for (size_t i = 0; i < suppressions->rule_count; i++)
        if (!suppressions->rules[i].is_site)
            used[i] = apply_leak_rule(&suppressions->rules[i], report);
    suppress_what_is_only_held(report);
    apply_site_rules(suppressions, report, CHAIN_WITH_PACKAGES, used);
    apply_site_rules(suppressions, report, CHAIN_LASTING, used);
    remark_on_shared_rule(suppressions, report,
                          apply_site_rules(suppressions, report, CHAIN_OWN, used));
    suppress_what_is_only_held(report);
    suppress_findings_of_suppressed_sites(report);

    for (size_t i = 0; i < suppressions->rule_count; i++)
        if (!used[i])
            report_add_text(report, &report->judged.unused_suppressions,
                            report_format(report, "%s", suppressions->rules[i].text));
    for (size_t i = 0; i < suppressions->problems.count; i++)
        report_add_notice(report, REMARK_STORED, suppressions->problems.items[i], 0);
    classify(report);
}
