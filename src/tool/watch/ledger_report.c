#include "tool/watch/ledger_report.h"

#include "tool/base/clock.h"
#include "tool/judge/judge.h"
#include "tool/load/area.h"
#include "tool/render/explain.h"

struct report *ledger_report(int descriptor, struct symbols *symbols, struct read_options options,
                             const struct suppressions *suppressions, const char **error) {
    struct ledger_copy *copy = ledger_copy_take(descriptor, error);
    if (!copy)
        return NULL;
    const struct ledger_header *header = ledger_copy_header(copy);
    const struct area *area = (const void *)header->reporter_area;
    struct report *report = ledger_read(copy, symbols, options);
    area_read(area, report);
    report->number = area_report_count(area) + 1;
    if (header->exit_ns) {
        report->reason = REASON_EXIT;
        samples_end_with(report, sample_at_exit(header));
    } else if (ledger_is_live(descriptor, header)) {
        /* The program's monotonic clock may not be ours: it may run on another host. */
        double age = ((double)clock_ns(CLOCK_REALTIME) - (double)header->started_ns) / 1e9;
        report->reason = REASON_SNAPSHOT;
        report->time = age > report->time ? age : report->time;
    } else {
        report->reason = REASON_ABRUPT;
        samples_end_at_death(report);
    }
    ledger_copy_free(copy);
    judge(report);
    suppressions_apply(suppressions, report);
    explain(report);
    return report;
}
