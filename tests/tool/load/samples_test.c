/* The samples of a run of twenty days fit the ledger, and still show all of it. */
#include "tool/base/clock.h"
#include "tool/load/area.h"

#include <stdio.h>

enum { DAY = 86400, DAYS = 20, STEP = 300 /* seconds: a real run's 1 would only take longer */ };

int main(void) {
    static struct area area;
    struct ledger_header header = {0};
    for (int second = STEP; second <= DAYS * DAY; second += STEP) {
        header.events = second;
        struct stored_sample sample = sample_of_ledger(&header, second * SECOND);
        area_add_sample(&area, &sample);
    }
    struct report *report = report_new();
    area_read(&area, report);
    const struct sample *samples = report->footprint.samples;
    size_t count = report->footprint.sample_count;

    int faults = count != AREA_SAMPLES || samples[0].time != STEP || report->time != DAYS * DAY;
    const double even_gap = (double)DAYS * DAY / (AREA_SAMPLES - AREA_RECENT_SAMPLES);
    for (size_t i = 1; i < count; i++) {
        double gap = samples[i].time - samples[i - 1].time;
        double widest = i + AREA_RECENT_SAMPLES > count ? STEP : 2 * even_gap;
        if (gap <= 0 || gap > widest || (double)samples[i].events != samples[i].time) {
            printf("sample %zu comes after a gap of %g s\n", i, gap);
            faults++;
        }
    }
    report_free(report);
    return faults != 0;
}
