#include "shared/options.h"
#include "tool/base/memory.h"
#include "tool/base/stream.h"
#include "tool/base/suggest.h"
#include "tool/cli/child.h"
#include "tool/cli/command.h"
#include "tool/cli/earlier_reports.h"
#include "tool/cli/inputs.h"
#include "tool/cli/library_path.h"
#include "tool/cli/outcomes.h"
#include "tool/probe/executable.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static int export_flags(const struct invocation *invocation) {
    struct options scratch = {0};
    for (const struct option_spec *spec = option_specs; spec->variable; spec++) {
        const char *value = flag_value(invocation, spec->flag);
        const char *expected = value && *value ? option_set(&scratch, spec, value) : NULL;
        if (expected)
            return usage_error(invocation->command, "--%s %s: expected %s", spec->flag, value,
                               expected);
        if (value)
            setenv(spec->variable, value, true);
    }
    return 0;
}

/* The directory as the start of a path pattern, in which % is special. */
static char *with_percents_doubled(const char *directory) {
    char *escaped = memory_alloc(2 * strlen(directory) + 1, 1);
    for (char *out = escaped; *directory; directory++) {
        *out++ = *directory;
        if (*directory == '%')
            *out++ = '%';
    }
    return escaped;
}

/* A relative path is meant from here, and not from wherever a test runner starts its programs. */
static void anchor_paths(const struct options *options) {
    char *directory = getcwd(NULL, 0);
    if (!directory)
        return;
    char *pattern = with_percents_doubled(directory);
    for (const struct option_spec *spec = option_specs; spec->variable; spec++) {
        const char *path = getenv(spec->variable);
        bool is_path = spec->argument &&
                       (strcmp(spec->argument, "FILE") == 0 || strcmp(spec->argument, "DIR") == 0);
        if (!is_path || !path || !*path || *path == '/' || strcmp(path, "-") == 0 ||
            strncmp(path, "%q", 2) == 0)
            continue;
        bool is_plain = path == options->suppressions || path == options->ledger_dir;
        char *absolute = memory_format("%s/%s", is_plain ? directory : pattern, path);
        setenv(spec->variable, absolute, true);
        free(absolute);
    }
    free(pattern);
    free(directory);
}

/* Ours goes last: a sanitizer's runtime must come first. Another copy of ours would count twice. */
static void add_preload(const char *name) {
    const char *current = getenv("LD_PRELOAD");
    char *others = memory_copy(current ? current : "");
    char *list = memory_alloc(strlen(others) + strlen(name) + 2, 1);
    char *end = list;
    for (char *rest = others; rest;) {
        const char *entry = strsep(&rest, " :");
        if (*entry && strcmp(basename(entry), LIBRARY_NAME) != 0)
            end = stpcpy(stpcpy(end, entry), ":");
    }
    stpcpy(end, name);
    setenv("LD_PRELOAD", list, true);
    free(list);
    free(others);
}

static bool preload_library(void) {
    char *name = library_to_preload();
    bool is_named = name != NULL;
    if (is_named)
        add_preload(name);
    free(name);
    return is_named;
}

/* Returns why the program cannot be watched or judged, to be freed; or NULL. */
static char *find_obstacle(const char *program, int folder_error) {
    struct executable executable;
    const char *obstacle =
        executable_inspect(program, &executable) == 0 ? executable_obstacle(&executable) : NULL;
    if (obstacle)
        return memory_format("%s %s", executable.path, obstacle);
    if (folder_error)
        return memory_format("there is no temporary folder for the outcomes of descendants: %s",
                             strerror(folder_error));
    return NULL;
}

static int run_and_judge(char *const *program, const struct options *options) {
    int exit_code = options->exit_code;
    struct earlier_reports earlier = earlier_reports_find(options);
    struct outcomes *outcomes = outcomes_open(options);
    char *obstacle = find_obstacle(program[0], !outcomes && exit_code ? errno : 0);
    if (obstacle && !exit_code)
        complain("%s", obstacle);
    /* Only by adopting orphans can we know when the last descendant has gone. */
    if (exit_code)
        prctl(PR_SET_CHILD_SUBREAPER, 1);

    int wait_status = child_run(program, options->signal);
    outcomes_await(outcomes, exit_code && wait_status == 0);
    earlier_reports_remove(&earlier);
    outcomes_name_files(outcomes);
    bool passed = !exit_code || (outcomes_judge(outcomes) && !obstacle);
    if (obstacle && exit_code)
        complain("the check failed: %s", obstacle);
    free(obstacle);
    outcomes_close(outcomes);
    return wait_status == 0 && !passed ? exit_code : child_imitate(wait_status);
}

static int run(const struct invocation *invocation) {
    if (export_flags(invocation) != 0 || !preload_library())
        return STATUS_TROUBLE;
    struct options options;
    options_from(environ, &options, NULL, NULL);
    complain_of_unknown_variables(stderr);
    /* Each report names the bad lines too, but the first may be hours away. */
    struct suppressions *suppressions = NULL;
    load_sound_suppressions(options.suppressions, &suppressions);
    suppressions_free(suppressions);
    if (flag_value(invocation, "fail-on") && !options.exit_code)
        complain("--fail-on changes nothing without --exit-code");
    anchor_paths(&options);
    return run_and_judge(invocation->operands, &options);
}

const struct command run_command = {
    .name = "run",
    .operands = "-- PROGRAM [ARGUMENT...]",
    .summary = "run a program, and report what it leaks",
    .description =
        "Runs a program with libgpuleak.so preloaded, and passes on its input, output, signals\n"
        "and exit status. With --exit-code, the program and every descendant must pass the check.\n"
        "\n"
        "In a report's path, %p is the pid, %h the host, %r the rank, %n the report's number and\n"
        "%q{NAME} a variable. Each flag sets the variable in brackets.",
    .has_option_flags = true,
    .takes_program = true,
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .perform = run,
};
