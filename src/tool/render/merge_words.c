/* The sentences of a merged report. */
#include "tool/base/figures.h"
#include "tool/judge/classify.h"
#include "tool/model/sites.h"
#include "tool/render/listing.h"
#include "tool/render/merge_names.h"
#include "tool/render/site_place.h"

#define SAY(report, ...) \
    report_add_text(report, &(report)->judged.diagnosis, report_format(report, __VA_ARGS__))

static void say_totals(struct merge *merge, const struct distribution *live) {
    struct report *report = merge->report;
    struct rank_list missing = report->job.missing;
    report->judged.diagnosis = (struct text_list){0};
    struct spread each = live->spread;
    const char *range = report_format(report, "%s each", format_bytes(each.max).text);
    if (each.min != each.max)
        range = report_format(report, "from %s to %s, median %s", format_bytes(each.min).text,
                              range, format_bytes(each.median).text);
    SAY(report, "%s is live on %s: %s.", format_bytes(report->totals.live_bytes).text,
        member_names(merge, merge->current), range);
    if (live->outlier_count)
        SAY(report, "Standing out: %s.", outlier_names(merge, live, false));
    if (missing.count)
        SAY(report, "Missing: no report from rank%s %s.", plural_ending(missing.count),
            rank_ranges(merge, missing));
    if (report->site_count && site_is_growing(report->sites))
        SAY(report, "%s at %s is growing on %s.", report->sites[0].api,
            frame_place(site_main_frame(&report->sites[0])).text,
            member_names(merge, merge->sorted[0]->growing));
    size_t older = merge->member_count - merge->current.count;
    if (older)
        report_add_text(report, &report->judged.remarks,
                        report_format(report,
                                      "Only the latest report of each process counts: "
                                      "%s left out.",
                                      format_count(older).text));
}

static void say_note(struct merge *merge, const struct note *note) {
    struct report *report = merge->report;
    const char *who = member_names(merge, note->members);
    if (!*who)
        return;
    static const char *const states[] = {
        [NOTE_ABRUPT] = "Ended abruptly (killed, crashed, _exit or exec)",
        [NOTE_DRIVER_GROWS] = "The driver's figure grows by more than ours",
        [NOTE_HOST_GROWS] = "Host memory that we don't track grows"};
    if (note->type < NOTE_BLIND_SPOT) {
        SAY(report, "%s on %s.", states[note->type], who);
        return;
    }
    const char *text = report_format(report, "On %s: %s", who, note->text);
    if (note->type == NOTE_BLIND_SPOT) {
        report_add_text(report, &report->judged.blind_spots, text);
        report_add_notice(report, BLIND_STORED, text, 0);
        return;
    }
    struct finding *finding = report_add_finding(report, note->finding.type);
    *finding = note->finding;
    finding->judged.message = text;
    finding->site = note->site ? note->site->index : NO_SITE;
    finding->holder = note->holder ? note->holder->index : NO_SITE;
}

const struct report *merge_as_report(struct merge *merge) {
    struct report *report = merge->report;
    if (merge->is_finished)
        return report;
    merge_finish(merge);
    for (size_t i = 0; i < report->site_count; i++)
        if (merge->sorted[i]->growing.count)
            report->sites[i].judged.trend.evidence = report_format(
                report, "Growing on %s.", member_names(merge, merge->sorted[i]->growing));
    say_totals(merge, &merge->live);
    struct note *note = NULL;
    struct note *next = NULL;
    HASH_ITER(hh, merge->notes, note, next) {
        say_note(merge, note);
    }
    classify(report);
    return report;
}
