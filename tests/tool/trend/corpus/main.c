/* Judges the generated corpus, and prints a table of the verdicts as docs/verdicts.md has it.
 *
 *     verdict_corpus tuning|held-out [--wrong]
 *
 * The two parts differ only in their seeds. --wrong lists each mistake with its evidence. */
#include "shapes.h"
#include "tool/render/explain.h"
#include "tool/trend/trend.h"

#include <stdio.h>
#include <string.h>

enum { RUNS_OF_A_SHAPE = 40 };

struct score {
    int verdicts[2][VERDICT_COUNT]; /* by whether the label is growing */
    int shutdowns[2][2];            /* by the label, and by the finding */
};

static uint64_t seed_of(const char *part, const char *shape, int run) {
    uint64_t seed = (uint64_t)run;
    for (const char *text = part; *text; text++)
        seed = seed * 131 + (unsigned char)*text;
    for (const char *text = shape; *text; text++)
        seed = seed * 131 + (unsigned char)*text;
    return seed;
}

static void judge_shape(const struct shape *shape, const char *part, bool lists_wrong,
                        struct score *score) {
    int verdicts[VERDICT_COUNT] = {0};
    for (int run = 0; run < RUNS_OF_A_SHAPE; run++) {
        struct simulation *simulation = simulation_start(seed_of(part, shape->name, run));
        shape->run(simulation, (uint64_t)draw_count(simulation, 256, 1 << 22));
        struct report *report = simulation_finish(simulation);
        const struct workload *workload = workload_of(report);
        struct trend trend = trend_of_site(report, workload, report->sites);
        struct amount released;
        bool freed = trend_freed_at_shutdown(report, workload, report->sites, &released);

        explain_trend(report, &trend, false);
        verdicts[trend.verdict]++;
        score->verdicts[shape->label != NOT_GROWING][trend.verdict]++;
        score->shutdowns[shape->label == FREED_AT_SHUTDOWN][freed]++;
        if (lists_wrong && ((trend.verdict == VERDICT_GROWING) != (shape->label != NOT_GROWING) ||
                            freed != (shape->label == FREED_AT_SHUTDOWN)))
            fprintf(stderr, "%s, run %d, %s after %.3g s: %s. %s\n", shape->name, run,
                    reason_names[report->reason], report->time, verdict_names[trend.verdict],
                    trend.evidence);
        report_free(report);
    }
    printf("| %s | %s | %d | %d | %d | %d |\n", shape->name,
           shape->label == NOT_GROWING ? "no" : "yes", verdicts[VERDICT_GROWING],
           verdicts[VERDICT_LEVELLED], verdicts[VERDICT_STEADY], verdicts[VERDICT_UNDECIDED]);
}

static void print_accuracy(const char *name, int found, int false_alarms, int missed) {
    printf("| `%s` | %.1f%% (%d of %d) | %.1f%% (%d of %d) |\n", name,
           100.0 * found / (found + false_alarms), found, found + false_alarms,
           100.0 * found / (found + missed), found, found + missed);
}

int main(int argc, char **argv) {
    bool lists_wrong = argc == 3 && strcmp(argv[2], "--wrong") == 0;
    if (argc != 2 + lists_wrong ||
        (strcmp(argv[1], "tuning") != 0 && strcmp(argv[1], "held-out") != 0)) {
        fputs("usage: verdict_corpus tuning|held-out [--wrong]\n", stderr);
        return 2;
    }
    struct score score = {0};
    puts("| Shape | Leaks | `growing` | `levelled` | `steady` | `undecided` |");
    puts("|---|---|---|---|---|---|");
    for (const struct shape *shape = leaking_shapes; shape->name; shape++)
        judge_shape(shape, argv[1], lists_wrong, &score);
    for (const struct shape *shape = healthy_shapes; shape->name; shape++)
        judge_shape(shape, argv[1], lists_wrong, &score);

    const int *leaks = score.verdicts[true];
    puts("\n| Answer | Precision | Recall |\n|---|---|---|");
    print_accuracy("growing", leaks[VERDICT_GROWING], score.verdicts[false][VERDICT_GROWING],
                   leaks[VERDICT_LEVELLED] + leaks[VERDICT_STEADY] + leaks[VERDICT_UNDECIDED]);
    print_accuracy("freed-at-shutdown", score.shutdowns[true][true], score.shutdowns[false][true],
                   score.shutdowns[true][false]);
    return 0;
}
