/* OpenMetrics text. Every family is a gauge: that is what OpenMetrics and the older Prometheus text
 * format, which textfile collectors parse, agree on. No sample has a timestamp, which they refuse.
 */
#include "tool/base/memory.h"
#include "tool/base/terminal.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"
#include "tool/render/render.h"
#include "tool/render/site_place.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A series for each of 10,000 sites would swamp a server. */
enum { MOST_PLACES = 50, MOST_DEVICES = 64, CALLERS_NAMED = 2 };

enum site_figure { SITE_BYTES, SITE_OBJECTS, SITE_GROWING, SITE_RATE, SITE_FIGURE_COUNT };

/* The sum of the sites that have the same labels. */
struct series {
    char *labels;
    double figures[SITE_FIGURE_COUNT];
};

struct writer {
    FILE *out;
    char *process; /* the labels that every sample has */
    const char *family, *help;
};

static void print_label(FILE *out, const char *name, const char *value) {
    char *safe = NULL;
    FILE *stream = memory_stream(&safe, NULL);
    terminal_print(stream, value);
    fclose(stream);
    fprintf(out, ",%s=\"", name);
    for (const char *at = safe; *at; at++) {
        if (*at == '"' || *at == '\\')
            fputc('\\', out);
        fputc(*at, out);
    }
    fputc('"', out);
    free(safe);
}

/* A collector merges the files of all processes, and drops series whose labels are the same. */
static char *process_labels(const struct process *process) {
    char *labels = NULL;
    FILE *out = memory_stream(&labels, NULL);
    fprintf(out, "pid=\"%d\"", process->pid);
    print_label(out, "program", process->command_count ? base_name(process->command[0]) : "");
    print_label(out, "host", process->host);
    /* After an exec, nothing else may have changed. */
    fprintf(out, ",started=\"%.3f\"", process->start_time);
    if (process->rank >= 0)
        fprintf(out, ",rank=\"%d\"", process->rank);
    fclose(out);
    return labels;
}

/* A family's heading waits for its first sample. */
static void begin(struct writer *writer, const char *family, const char *help) {
    writer->family = family;
    writer->help = help;
}

static void open_sample(struct writer *writer) {
    if (writer->help)
        fprintf(writer->out, "# HELP gpuleak_%s %s\n# TYPE gpuleak_%s gauge\n", writer->family,
                writer->help, writer->family);
    writer->help = NULL;
    fprintf(writer->out, "gpuleak_%s{%s", writer->family, writer->process);
}

static void close_sample(struct writer *writer, double value) {
    fprintf(writer->out, "} %.*g\n", value == floor(value) ? 17 : 7, isfinite(value) ? value : 0);
}

static void sample(struct writer *writer, const char *label, const char *text, double value) {
    open_sample(writer);
    if (label)
        print_label(writer->out, label, text);
    close_sample(writer, value);
}

static void single(struct writer *writer, const char *family, const char *help, double value) {
    begin(writer, family, help);
    sample(writer, NULL, NULL, value);
}

static bool is_growing(const struct site *site) {
    return site->judged.is_leak && site_is_growing(site);
}

static void write_totals(struct writer *writer, const struct report *report) {
    const struct totals *totals = &report->totals;
    size_t growing = 0;
    double to_limit = INFINITY;
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        growing += is_growing(site);
        if (is_growing(site) && site->judged.trend.seconds_to_limit > 0)
            to_limit = fmin(to_limit, site->judged.trend.seconds_to_limit);
    }
    single(writer, "live_bytes", "Unreleased device, pinned and managed memory.",
           (double)totals->live_bytes);
    single(writer, "live_objects", "Unreleased handles of all kinds.", (double)totals->live_count);
    single(writer, "peak_bytes", "The most that has been live.", (double)totals->peak_bytes);
    single(writer, "growing_sites", "Sites that grow and are not suppressed.", (double)growing);
    if (isfinite(to_limit))
        single(writer, "time_to_limit_seconds", "Until a growing site reaches a limit.", to_limit);
    single(writer, "blind_spots", "Things that gpuleak could not see.",
           (double)report->judged.blind_spots.count);
    single(writer, "dropped_objects", "Handles that gpuleak had no room to record.",
           (double)totals->dropped);
    single(writer, "running", "1 if the program was still running at this report.",
           report->reason == REASON_SNAPSHOT || report->reason == REASON_ALLOCATION_FAILURE);
    single(writer, "uptime_seconds", "The age of the program at this report.", report->time);
}

static void write_kinds(struct writer *writer, const struct report *report) {
    struct amount live[KIND_COUNT] = {0};
    bool is_used[KIND_COUNT] = {0};
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        amount_add(&live[site->kind], site->live);
        is_used[site->kind] = true;
    }
    begin(writer, "kind_live_bytes", "Unreleased memory of each kind.");
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        if (is_used[kind])
            sample(writer, "kind", kind_names[kind], (double)live[kind].bytes);
    }
    begin(writer, "kind_live_objects", "Unreleased handles of each kind.");
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        if (is_used[kind])
            sample(writer, "kind", kind_names[kind], (double)live[kind].count);
    }
}

static void write_findings(struct writer *writer, const struct report *report) {
    size_t counts[FINDING_TYPE_COUNT] = {0};
    for (size_t i = 0; i < report->finding_count; i++)
        counts[report->findings[i].type] += !report->findings[i].judged.suppressed;
    begin(writer, "findings", "Findings of each type that are not suppressed.");
    for (int type = 0; type < FINDING_TYPE_COUNT; type++)
        sample(writer, "type", finding_names[type], (double)counts[type]);
}

static void write_footprint(struct writer *writer, const struct report *report) {
    begin(writer, "footprint_bytes", "The driver's and the host's figures, where they are known.");
    for (int gauge = GAUGE_DRIVER; gauge < GAUGE_COUNT; gauge++) {
        const struct sample *latest = latest_sample(report, gauge);
        if (latest)
            sample(writer, "figure", gauge_names[gauge], (double)latest->bytes[gauge]);
    }
    begin(writer, "device_live_bytes", "Unreleased memory on each device.");
    for (size_t i = 0; i < report->device_count && i < MOST_DEVICES; i++) {
        open_sample(writer);
        fprintf(writer->out, ",api=\"%s\",device=\"%d\"", api_names[report->devices[i].gpu_api],
                report->devices[i].ordinal);
        print_label(writer->out, "name", report->devices[i].name);
        close_sample(writer, (double)report->devices[i].live.bytes);
    }
}

static void write_pools(struct writer *writer, const struct report *report) {
    static const char *const families[][2] = {
        {"pool_reserved_bytes", "What a pool holds of the driver's."},
        {"pool_peak_reserved_bytes", "The most that it has held."},
        {"pool_in_use_bytes", "The live blocks of a pool that can be seen into."},
        {"pool_peak_in_use_bytes", "The most that those have been."},
    };
    for (size_t figure = 0; report->pool_count && figure < sizeof families / sizeof *families;
         figure++) {
        begin(writer, families[figure][0], families[figure][1]);
        for (size_t i = 0; i < report->pool_count; i++) {
            const struct pool *pool = &report->pools[i];
            const uint64_t bytes[] = {pool->reserved_bytes, pool->peak_reserved_bytes,
                                      pool->in_use.bytes, pool->peak_in_use_bytes};
            if (!pool->is_seen && figure >= 2)
                continue;
            open_sample(writer);
            print_label(writer->out, "pool", pool->name);
            print_label(writer->out, "memory",
                        memory_names[pool->is_on_host ? MEMORY_HOST : MEMORY_DEVICE]);
            close_sample(writer, (double)bytes[figure]);
        }
    }
}

/* They go by the stack alone. The frame to fix would be shorter, but it can move as a run goes on.
 */
static char *site_labels(const struct site *site) {
    struct place places[1 + CALLERS_NAMED] = {0};
    size_t count = 0;
    for (size_t i = 0; i < site->stack.count && count <= CALLERS_NAMED; i++) {
        if (site->stack.frames[i].is_user || site->judged.user_frame < 0)
            places[count++] = frame_place(&site->stack.frames[i]);
    }
    char callers[sizeof places + 8];
    snprintf(callers, sizeof callers, "%s%s%s", places[1].text, count > 2 ? " < " : "",
             places[2].text);
    char *labels = NULL;
    FILE *out = memory_stream(&labels, NULL);
    print_label(out, "api", site->api);
    print_label(out, "kind", kind_names[site->kind]);
    print_label(out, "site", places[0].text);
    print_label(out, "callers", callers);
    fclose(out);
    return labels;
}

/* `all` has room for MOST_PLACES, and one more for the rest. */
static void add_to_series(struct series *all, const struct site *site) {
    char *labels = site_labels(site);
    struct series *series = all;
    while (series < all + MOST_PLACES && series->labels && strcmp(series->labels, labels) != 0)
        series++;
    if (!series->labels)
        series->labels = memory_copy(series < all + MOST_PLACES
                                         ? labels
                                         : ",api=\"\",kind=\"\",site=\"other\",callers=\"\"");
    free(labels);
    series->figures[SITE_BYTES] += (double)site->live.bytes;
    series->figures[SITE_OBJECTS] += (double)site->live.count;
    if (is_growing(site)) {
        series->figures[SITE_GROWING] = 1;
        series->figures[SITE_RATE] += site->judged.trend.bytes_per_second;
    }
}

static void write_sites(struct writer *writer, const struct report *report) {
    static const char *const families[SITE_FIGURE_COUNT][2] = {
        [SITE_BYTES] = {"site_live_bytes", "Unreleased memory made at a line."},
        [SITE_OBJECTS] = {"site_live_objects", "Unreleased handles made at a line."},
        [SITE_GROWING] = {"site_growing", "1 if what a line has made is growing."},
        [SITE_RATE] = {"site_growth_bytes_per_second", "How fast it is growing."},
    };
    struct series all[MOST_PLACES + 1] = {0};
    for (int growing = 1; growing >= 0; growing--) {
        for (size_t i = 0; i < report->site_count; i++) {
            const struct site *site = &report->sites[i];
            if (is_growing(site) == growing && (site->live.count || growing))
                add_to_series(all, site);
        }
    }
    for (int figure = 0; figure < SITE_FIGURE_COUNT; figure++) {
        begin(writer, families[figure][0], families[figure][1]);
        for (size_t i = 0; i <= MOST_PLACES && all[i].labels; i++) {
            open_sample(writer);
            fputs(all[i].labels, writer->out);
            close_sample(writer, all[i].figures[figure]);
        }
    }
    for (size_t i = 0; i <= MOST_PLACES; i++)
        free(all[i].labels);
}

void render_metrics(FILE *out, const struct report *report) {
    struct writer writer = {.out = out, .process = process_labels(&report->process)};
    write_totals(&writer, report);
    write_kinds(&writer, report);
    write_findings(&writer, report);
    write_footprint(&writer, report);
    write_pools(&writer, report);
    write_sites(&writer, report);
    fputs("# EOF\n", out);
    free(writer.process);
}
