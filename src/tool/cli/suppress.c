#include "tool/base/memory.h"
#include "tool/base/stream.h"
#include "tool/cli/command.h"
#include "tool/cli/inputs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char preamble[] =
    "# Known leaks, for GPULEAK_SUPPRESSIONS. Each rule covers one call site, by its chain of\n"
    "# your own functions and its holder, for as much as bytes= and count= say.\n"
    "# Lines may move: size= and lines= only choose among sites with the same chain.\n";

static const struct flag flags[] = {
    {.name = "output",
     .letter = 'o',
     .argument = "FILE",
     .help = "add the rules that it lacks to this file, or make it"},
    {0},
};

static bool has_content(const char *path) {
    struct stat status;
    return path && stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

/* Returns NULL, having complained. */
static FILE *open_to_add(const char *path, bool is_new) {
    FILE *out = fopen(path, is_new ? "ae" : "a+e");
    if (!out) {
        complain("cannot write %s: %s", path, strerror(errno));
        return NULL;
    }
    char start[4];
    size_t size = is_new ? 0 : fread(start, 1, sizeof start, out);
    if (memchr(start, '\0', size)) {
        complain("cannot add to %s, which is in UTF-16; save it as UTF-8 first", path);
        fclose(out);
        return NULL;
    }
    fseek(out, 0, SEEK_END);
    return out;
}

static int write_rules(const char *path, bool is_new, struct report *const *reports, size_t count) {
    FILE *out = path ? open_to_add(path, is_new) : stdout;
    if (!out)
        return STATUS_TROUBLE;
    if (is_new)
        fputs(preamble, out);
    size_t written = suppressions_write(out, reports, count);
    int status = close_output(out, path ? path : "the rules");
    if (status == 0 && path)
        complain("added %zu rule%s to %s", written, written == 1 ? "" : "s", path);
    return status;
}

static int suppress(const struct invocation *invocation) {
    const char *path = flag_value(invocation, "output");
    path = path && strcmp(path, "-") != 0 ? path : NULL;
    struct suppressions *existing = NULL;
    if (has_content(path) && !load_sound_suppressions(path, &existing))
        return STATUS_TROUBLE;

    struct inputs inputs = {.suppressions = existing};
    for (char **operand = invocation->operands; *operand; operand++)
        inputs_add(&inputs, *operand);
    inputs_drop_earlier_runs(&inputs);
    struct report **reports = memory_alloc(inputs.count + 1, sizeof *reports);
    for (size_t i = 0; i < inputs.count; i++) {
        struct report *report = reports[i] = inputs_load(&inputs, i);
        if (report && !existing)
            forget_suppressions(report);
        if (report && report->judged.is_incomplete)
            complain("%s: not everything could be seen, and no rule makes the gate accept that",
                     inputs.paths[i]);
    }
    int status =
        inputs.had_trouble ? STATUS_TROUBLE : write_rules(path, !existing, reports, inputs.count);

    for (size_t i = 0; i < inputs.count; i++)
        report_free(reports[i]);
    free(reports);
    inputs_free(&inputs);
    suppressions_free(existing);
    return status;
}

const struct command suppress_command = {
    .name = "suppress",
    .operands = "FILE...",
    .summary = "write suppressions for today's leaks",
    .description =
        "Writes a rule for each call site that leaks in these reports, so that the gate passes\n"
        "today, and fails for a larger or a new leak, also one through the same helper. FILE is a\n"
        "JSON report, a ledger, or a folder of them.\n"
        "\n"
        "    gpuleak run --json leaks.json -- ./app\n"
        "    gpuleak suppress leaks.json -o gpuleak.supp\n"
        "    gpuleak run --exit-code 1 --suppressions gpuleak.supp -- ./app",
    .flags = flags,
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .perform = suppress,
};
