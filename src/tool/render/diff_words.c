/* The sentences of a diff. */
#include "tool/base/figures.h"
#include "tool/compare/diff.h"
#include "tool/model/sites.h"
#include "tool/render/listing.h"
#include "tool/render/wording.h"

#include <stdlib.h>

static void say_outcomes(const struct diff *diff, enum outcome outcome) {
    static const char *const titles[] = {
        [OUTCOME_FIXED] = "Fixed", [OUTCOME_WORSE] = "Worse", [OUTCOME_NEW_LEAK] = "New leak"};
    struct report *report = diff->storage;
    for (size_t i = 0; i < diff->entry_count; i++) {
        const struct site_change *entry = &diff->entries[i];
        if (entry->outcome != outcome)
            continue;
        const struct site *site = outcome == OUTCOME_FIXED ? entry->before : entry->after;
        const char *from = say_site_amount(report, site, entry->leaked_from);
        const char *to = say_site_amount(report, site, entry->leaked_to);
        const char *what = outcome == OUTCOME_FIXED
                               ? report_format(report, "the leak of %s is gone", from)
                           : outcome == OUTCOME_WORSE
                               ? report_format(report, "the leak went from %s to %s", from, to)
                               : to;
        report_add_text(
            report, &report->judged.diagnosis,
            report_format(report, "%s %s: %s.", titles[outcome], say_place(report, site), what));
    }
}

static void say_totals(const struct diff *diff) {
    struct report *report = diff->storage;
    const struct totals *before = &diff->before->totals, *after = &diff->after->totals;
    double seconds = diff->after->time - diff->before->time;
    const char *span = diff->same_process && seconds > 0
                           ? report_format(report, " in %s", format_duration(seconds).text)
                           : "";
    int64_t change = difference(before->live_bytes, after->live_bytes);
    const char *sentence =
        change ? report_format(report, "Live memory %s by %s%s, from %s to %s.",
                               change > 0 ? "grew" : "shrank", format_bytes(llabs(change)).text,
                               span, format_bytes(before->live_bytes).text,
                               format_bytes(after->live_bytes).text)
               : report_format(report, "Live memory stayed at %s.",
                               format_bytes(after->live_bytes).text);
    const char *sites =
        diff->grown_count || diff->shrunk_count
            ? report_format(report, "%s site%s grew, and %s shrank.",
                            format_count(diff->grown_count).text, plural_ending(diff->grown_count),
                            format_count(diff->shrunk_count).text)
        : report->judged.diagnosis.count ? ""
                                         : "No site changed.";
    report_add_text(report, &report->judged.diagnosis,
                    report_format(report, "%s%s", sentence, say_after(report, " ", sites)));
}

static int64_t last_sampled(const struct report *report, enum gauge gauge) {
    const struct sample *latest = latest_sample(report, gauge);
    return latest ? latest->bytes[gauge] : UNKNOWN_BYTES;
}

/* Figures that are never quite the same twice are mentioned from a twentieth on. */
static void say_figure(const struct diff *diff, const char *what, int64_t before, int64_t after) {
    if (before < 0 || after < 0 || llabs(after - before) <= before / 20)
        return;
    report_add_text(diff->storage, &diff->storage->judged.diagnosis,
                    report_format(diff->storage, "%s went from %s to %s.", what,
                                  format_bytes(before).text, format_bytes(after).text));
}

static void add_blind_spots(struct report *report, const struct report *from, const char *which) {
    for (size_t i = 0; i < from->judged.blind_spots.count; i++)
        report_add_text(report, &report->judged.blind_spots,
                        report_format(report, "In the %s report: %s", which,
                                      from->judged.blind_spots.items[i]));
}

const struct report *diff_as_report(const struct diff *diff) {
    const struct report *before = diff->before, *after = diff->after;
    struct report *report = diff->storage;
    if (report->judged.diagnosis.count)
        return report;
    /* Between two snapshots a leak is always worse, and the lists below say by how much. */
    for (enum outcome outcome = OUTCOME_NEW_LEAK; outcome && !diff->same_process; outcome--)
        say_outcomes(diff, outcome);
    say_totals(diff);
    say_figure(diff, "The peak", difference(0, before->totals.peak_bytes),
               difference(0, after->totals.peak_bytes));
    say_figure(diff, "The driver's figure", last_sampled(before, GAUGE_DRIVER),
               last_sampled(after, GAUGE_DRIVER));
    say_figure(diff, "The host's resident size", last_sampled(before, GAUGE_RESIDENT),
               last_sampled(after, GAUGE_RESIDENT));
    add_blind_spots(report, before, "first");
    add_blind_spots(report, after, "second");
    if (diff->same_process && after->time < before->time)
        report_add_text(report, &report->judged.remarks,
                        "The second report is the older of the two.");
    return report;
}
