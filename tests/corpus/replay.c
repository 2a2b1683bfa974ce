/* Usage: replay REPORT. Forgets what a stored report concluded, judges its facts afresh, and prints
 * the new report. */
#include "tool/judge/judge.h"
#include "tool/load/json_reader.h"
#include "tool/render/explain.h"
#include "tool/render/render.h"

#include <stdio.h>

int main(int argc, char **argv) {
    struct read_error error = {"usage: replay REPORT"};
    struct report *report = argc == 2 ? json_read_report(argv[1], &error) : NULL;
    if (!report) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    for (struct site *site = report->sites; site < report->sites + report->site_count; site++) {
        site->pile = (struct pile){.top = site->pile.top};
        site->maker = site->judged.library;
        site->in_pool = site->pool != NO_POOL || site->segment_of != NO_POOL;
        site->judged = (struct site_judgement){
            .library = "", .user_frame = -1, .goes_with = NO_SITE, .source = "", .advice = ""};
    }
    report->finding_count = 0;
    judge(report);
    explain(report);
    render_json(stdout, report);
    report_free(report);
    return 0;
}
