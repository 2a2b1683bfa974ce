#include "shared/options.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static bool parse_integer(const char *text, long low, long high, int *value) {
    char *end = NULL;
    int saved_errno = errno;
    long number = strtol(text, &end, 10);
    errno = saved_errno;
    if (end == text || *end || number < low || number > high)
        return false;
    *value = (int)number;
    return true;
}

static const char *parse_path(const char *text, void *field) {
    *(const char **)field = text;
    return NULL;
}

static const char *parse_switch(const char *text, void *field) {
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *(bool *)field = i % 2;
            return NULL;
        }
    }
    return "0 or 1";
}

/* Signals that report a fault, or that the kernel sends as part of normal work, are left out: a
 * handler of ours would change what the program does. */
static const struct {
    const char *name;
    int number;
} usable_signals[] = {
    {"USR1", SIGUSR1}, {"USR2", SIGUSR2},     {"HUP", SIGHUP},   {"INT", SIGINT},
    {"QUIT", SIGQUIT}, {"TERM", SIGTERM},     {"ALRM", SIGALRM}, {"URG", SIGURG},
    {"PROF", SIGPROF}, {"WINCH", SIGWINCH},   {"IO", SIGIO},     {"PWR", SIGPWR},
    {"XCPU", SIGXCPU}, {"VTALRM", SIGVTALRM},
};

static int signal_from_text(const char *text) {
    int number = 0;
    if (strncasecmp(text, "SIG", 3) == 0)
        text += 3;
    if (strncasecmp(text, "RTMIN", 5) == 0 &&
        (!text[5] || (text[5] == '+' && parse_integer(text + 6, 0, SIGRTMAX - SIGRTMIN, &number))))
        return SIGRTMIN + number;
    if (strncasecmp(text, "RTMAX", 5) == 0 &&
        (!text[5] || (text[5] == '-' && parse_integer(text + 6, 0, SIGRTMAX - SIGRTMIN, &number))))
        return SIGRTMAX - number;
    if (parse_integer(text, 1, SIGRTMAX, &number) && number >= SIGRTMIN)
        return number;
    for (size_t i = 0; i < COUNT_OF(usable_signals); i++)
        if (number == usable_signals[i].number || strcasecmp(text, usable_signals[i].name) == 0)
            return usable_signals[i].number;
    return 0;
}

static const char *parse_signal(const char *text, void *field) {
    int number = signal_from_text(text);
    if (!number && strcasecmp(text, "none") != 0)
        return "a signal that is free to catch, such as USR2, 12 or RTMIN+1, or none";
    *(int *)field = number;
    return NULL;
}

/* By hand, because strtod follows the program's locale. Returns what follows the number. */
static const char *read_decimal(const char *text, double *value) {
    *value = 0;
    for (; *text >= '0' && *text <= '9'; text++)
        *value = *value * 10 + (*text - '0');
    if (*text == '.') {
        double place = 1;
        for (text++; *text >= '0' && *text <= '9'; text++) {
            place /= 10;
            *value += place * (*text - '0');
        }
    }
    return text;
}

/* K and KiB are 1024 bytes, and KB is 1000. */
static const char *parse_size(const char *text, void *field) {
    static const char prefixes[] = "KMGT";
    double bytes = 0;
    text = read_decimal(text, &bytes);
    text += *text == ' ';
    const char *prefix = *text ? strchr(prefixes, *text & ~('a' - 'A')) : NULL;
    text += prefix != NULL;
    bool is_decimal = strcasecmp(text, "B") == 0;
    for (const char *step = prefixes; prefix && step <= prefix; step++)
        bytes *= is_decimal ? 1000 : 1024;
    if (bytes < 1 || bytes > 0x1p62 ||
        (*text && !is_decimal && !(prefix && strcasecmp(text, "iB") == 0)))
        return "a size, such as 4096, 512M or 1.5GiB";
    *(uint64_t *)field = (uint64_t)bytes;
    return NULL;
}
static const char *parse_duration(const char *text, void *field) {
    static const struct {
        const char *suffix;
        double seconds;
    } units[] = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    const double shortest = 0.01;
    const double longest = 366 * 86400.0;
    double value = 0;
    text = read_decimal(text, &value);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        double seconds = value * units[i].seconds;
        if (strcasecmp(text, units[i].suffix) == 0 && seconds >= shortest && seconds <= longest) {
            *(double *)field = seconds;
            return NULL;
        }
    }
    return "a time of at least 10ms, such as 30, 30s or 5m";
}

static const char *parse_depth(const char *text, void *field) {
    return parse_integer(text, 1, OPTION_MAX_DEPTH, field) ? NULL : "a number from 1 to 1024";
}

static const char *parse_count(const char *text, void *field) {
    return parse_integer(text, 0, INT_MAX, field) ? NULL : "a number, or 0 for all";
}

static const char *parse_exit_code(const char *text, void *field) {
    return parse_integer(text, 0, 255, field) ? NULL : "a number from 0 to 255";
}

static const char *parse_fail_on(const char *text, void *field) {
    if (strcasecmp(text, "leak") == 0)
        *(enum fail_on *)field = FAIL_ON_LEAK;
    else if (strcasecmp(text, "unreleased") == 0)
        *(enum fail_on *)field = FAIL_ON_UNRELEASED;
    else if (strcasecmp(text, "growth") == 0)
        *(enum fail_on *)field = FAIL_ON_GROWTH;
    else
        return "leak, unreleased or growth";
    return NULL;
}

#define FIELD(name) offsetof(struct options, name)

const struct option_spec option_specs[] = {
    {"GPULEAK_OUTPUT", "output", "FILE", "write the text report here, not to standard error",
     FIELD(outputs[OUTPUT_TEXT]), parse_path},
    {"GPULEAK_JSON", "json", "FILE", "also write the report as JSON", FIELD(outputs[OUTPUT_JSON]),
     parse_path},
    {"GPULEAK_HTML", "html", "FILE", "also write the report as one HTML page",
     FIELD(outputs[OUTPUT_HTML]), parse_path},
    {"GPULEAK_FOLDED", "folded", "FILE", "also write folded stacks, for flame graph viewers",
     FIELD(outputs[OUTPUT_FOLDED]), parse_path},
    {"GPULEAK_METRICS", "metrics", "FILE", "also write OpenMetrics text, for Prometheus",
     FIELD(outputs[OUTPUT_METRICS]), parse_path},
    {"GPULEAK_LEDGER_DIR", "ledger-dir", "DIR",
     "keep the ledger here, such as on a volume that outlasts a container", FIELD(ledger_dir),
     parse_path},
    {"GPULEAK_SIGNAL", "signal", "SIGNAL",
     "the snapshot signal, by name or number, or none (default: USR1)", FIELD(signal),
     parse_signal},
    {"GPULEAK_INTERVAL", "interval", "TIME", "take a snapshot every so often: 30, 30s, 5m",
     FIELD(interval), parse_duration},
    {"GPULEAK_KEEP", "keep", "N",
     "with an interval, keep the first and this many numbered reports (default: 20)", FIELD(keep),
     parse_count},
    {"GPULEAK_DEPTH", "depth", "N", "frames kept per stack (default: 64)", FIELD(depth),
     parse_depth},
    {"GPULEAK_EXIT_CODE", "exit-code", "N", "replace an exit status of 0 when the check fails",
     FIELD(exit_code), parse_exit_code},
    {"GPULEAK_FAIL_ON", "fail-on", "CHECK", "the check: leak (default), unreleased or growth",
     FIELD(fail_on), parse_fail_on},
    {"GPULEAK_MAX_PEAK", "max-peak", "SIZE",
     "also fail when the peak in use is higher: 512M, 1.5GiB", FIELD(max_peak), parse_size},
    {"GPULEAK_MIN_LEAK", "min-leak", "SIZE",
     "a smaller pile that is freed in the end is only growing (default: 4M)", FIELD(min_leak),
     parse_size},
    {"GPULEAK_SUPPRESSIONS", "suppressions", "FILE", "a file of rules for what to pass over",
     FIELD(suppressions), parse_path},
    {"GPULEAK_MINE", "mine", "PATTERN", "an installed package or library that is your own code",
     FIELD(mine), parse_path},
    {"GPULEAK_POOLS", "pools", NULL, "see the blocks inside frameworks' pools (default: 1)",
     FIELD(pools), parse_switch},
    {"GPULEAK_HOLDERS", "holders", NULL, "find the variables that keep blocks (default: 1)",
     FIELD(holders), parse_switch},
    {"GPULEAK_QUIET", "quiet", NULL, "print only when something is wrong", FIELD(quiet),
     parse_switch},
    {"GPULEAK_VERBOSE", "verbose", NULL, "show every site and every frame", FIELD(verbose),
     parse_switch},
    {"GPULEAK_PEAK", "peak", NULL, "always say what the peak was made of", FIELD(peak),
     parse_switch},
    {"GPULEAK_DEBUGINFOD", "debuginfod", NULL, "fetch missing debug info from DEBUGINFOD_URLS",
     FIELD(debuginfod), parse_switch},
    {"GPULEAK_ARGUMENTS", "arguments", NULL, "keep all the program's arguments in reports",
     FIELD(arguments), parse_switch},
    {"GPULEAK_FOLLOW", "follow", NULL,
     "watch children that are given another environment (default: 1)", FIELD(follow), parse_switch},
    {0},
};

const char *option_set(struct options *options, const struct option_spec *spec, const char *value) {
    return spec->parse(value, (char *)options + spec->field);
}

const char *environment_value(char *const *environment, const char *name) {
    size_t length = strlen(name);
    for (char *const *entry = environment; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

void options_from(char *const *environment, struct options *options, option_complaint *complain,
                  void *context) {
    *options = (struct options){.signal = SIGUSR1,
                                .keep = OPTION_DEFAULT_KEEP,
                                .depth = OPTION_DEFAULT_DEPTH,
                                .min_leak = OPTION_DEFAULT_MIN_LEAK,
                                .pools = true,
                                .holders = true,
                                .follow = true};
    for (const struct option_spec *spec = option_specs; spec->variable; spec++) {
        const char *value = environment_value(environment, spec->variable);
        const char *expected = value && *value ? option_set(options, spec, value) : NULL;
        if (expected && complain)
            complain(context, spec, value, expected);
    }
}

static int number_in(char *const *environment, const char *name) {
    const char *text = name ? environment_value(environment, name) : NULL;
    int number = -1;
    return text && parse_integer(text, 0, INT_MAX, &number) ? number : -1;
}

void options_rank(char *const *environment, int *rank, int *rank_count) {
    /* Inner launchers first: torchrun or mpirun may run inside a Slurm step. */
    static const struct {
        const char *rank, *counts[2];
        /* Without this number, rank 0 is no rank: sbatch gives that to the script itself. */
        const char *step;
    } launchers[] = {
        {.rank = "RANK", .counts = {"WORLD_SIZE"}},
        {.rank = "OMPI_COMM_WORLD_RANK", .counts = {"OMPI_COMM_WORLD_SIZE"}},
        {.rank = "PMI_RANK", .counts = {"PMI_SIZE"}},
        {.rank = "MV2_COMM_WORLD_RANK", .counts = {"MV2_COMM_WORLD_SIZE"}},
        {.rank = "PALS_RANKID", .counts = {"PMI_SIZE"}},
        {.rank = "FLUX_TASK_RANK", .counts = {"FLUX_JOB_SIZE"}},
        {.rank = "PMIX_RANK", .counts = {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}},
        {.rank = "SLURM_PROCID",
         .counts = {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"},
         .step = "SLURM_STEP_ID"},
    };
    *rank = *rank_count = -1;
    for (size_t i = 0; i < COUNT_OF(launchers) && *rank < 0; i++) {
        int own = number_in(environment, launchers[i].rank);
        if (own < 0 ||
            (own == 0 && launchers[i].step && number_in(environment, launchers[i].step) < 0))
            continue;
        *rank = own;
        for (size_t j = 0; j < COUNT_OF(launchers[i].counts) && *rank_count < 0; j++) {
            int count = number_in(environment, launchers[i].counts[j]);
            *rank_count = count > 0 ? count : -1;
        }
    }
}

int option_descriptor(const char *path) {
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    int number = -1;
    if (strcmp(path, "/dev/stdout") == 0 || strcmp(path, "-") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (strncmp(path, folders[i], strlen(folders[i])) == 0)
            parse_integer(path + strlen(folders[i]), 0, INT_MAX, &number);
    return number;
}
