/* Which sites and findings the rules cover. */
#include "tool/base/pattern.h"
#include "tool/check/call_sites.h"
#include "tool/check/rules.h"
#include "tool/check/suppressions.h"
#include "tool/judge/classify.h"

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
        if ((site->live.count || site->trend.verdict == VERDICT_GROWING) &&
            leak_rule_matches(rule, site->api, &site->stack))
            used = site->suppressed = true;
    }
    for (size_t i = 0; i < report->finding_count; i++) {
        struct finding *finding = &report->findings[i];
        const struct site *site = finding->site == NO_SITE ? NULL : &report->sites[finding->site];
        if (finding->type != FINDING_ALLOCATION_FAILURE &&
            (leak_rule_matches(rule, finding->api, &finding->stack) ||
             (site && leak_rule_matches(rule, site->api, &site->stack))))
            used = finding->suppressed = true;
    }
    return used;
}

static bool site_rule_matches(const struct rule *rule, const struct call_site *call) {
    if ((rule->kind != ANY_KIND && rule->kind != call->kind) ||
        rule->patterns.count != call->frame_count)
        return false;
    for (size_t i = 0; i < call->frame_count; i++) {
        const char *pattern = rule->patterns.items[i];
        bool is_lone_star = pattern[0] == '*' && !pattern[1]; /* also a frame without any name */
        if (!is_lone_star && !pattern_matches(pattern, call->names[i]) &&
            !pattern_matches_frame(pattern, call->frames[i]))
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
    uint64_t to_beat = round == SAME_SIZE_AND_LINES ? 1 : UINT64_MAX;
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

static void cover(struct call_site *call) {
    call->is_covered = true;
    for (size_t i = 0; i < call->site_count; i++)
        call->sites[i]->suppressed = true;
}

static void apply_site_rules(const struct suppressions *file, struct report *report, bool *used) {
    struct call_sites calls = leaking_call_sites(report);
    for (enum round round = 0; round < ROUND_COUNT; round++) {
        for (size_t i = 0; i < file->rule_count; i++) {
            const struct rule *rule = &file->rules[i];
            struct call_site *call =
                rule->is_site && !used[i] ? nearest_uncovered(rule, calls, round) : NULL;
            if (call)
                cover(call);
            used[i] |= call != NULL;
        }
    }
    for (size_t i = 0; i < file->rule_count; i++) {
        const struct rule *rule = &file->rules[i];
        if (rule->is_site && nearest_uncovered(rule, calls, SAME_FUNCTIONS)) {
            report_add_text(report, &report->remarks,
                            report_format(report,
                                          "%s:%zu covers one call site, and more now leak through "
                                          "the same functions. It went to the nearest in size and "
                                          "line; the new leak may be any of them.",
                                          file->path, rule->line_number));
            return;
        }
    }
}

/* A suppressed event still holds its queue, and that its context: they are the same leak. */
static void suppress_what_is_only_held(struct report *report) {
    for (size_t i = 0; i < report->site_count; i++)
        report->sites[i].suppressed |= site_to_blame(report, &report->sites[i])->suppressed;
}

/* A `site` rule accepts a leak, and so what describes that leak; not a faulty call beside it. */
static void suppress_findings_of_suppressed_sites(struct report *report) {
    for (size_t i = 0; i < report->finding_count; i++) {
        struct finding *finding = &report->findings[i];
        if ((finding->type == FINDING_HELD || finding->type == FINDING_FREED_AT_SHUTDOWN) &&
            finding->site != NO_SITE && report->sites[finding->site].suppressed)
            finding->suppressed = true;
    }
}

void suppressions_apply(const struct suppressions *suppressions, struct report *report) {
    if (!suppressions)
        return;
    bool *used = report_alloc(report, suppressions->rule_count, sizeof *used);
    for (size_t i = 0; i < suppressions->rule_count; i++)
        if (!suppressions->rules[i].is_site)
            used[i] = apply_leak_rule(&suppressions->rules[i], report);
    apply_site_rules(suppressions, report, used);
    suppress_what_is_only_held(report);
    suppress_findings_of_suppressed_sites(report);

    for (size_t i = 0; i < suppressions->rule_count; i++)
        if (!used[i])
            report_add_text(report, &report->unused_suppressions,
                            report_format(report, "%s", suppressions->rules[i].text));
    for (size_t i = 0; i < suppressions->problems.count; i++)
        report_add_text(report, &report->remarks,
                        report_format(report, "%s", suppressions->problems.items[i]));
}
