/* The one table of options. It feeds the environment, the flags of `gpuleak run`, --help and the
 * docs. Nothing here allocates, so the recorder can use it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { OPTION_DEFAULT_DEPTH = 64, OPTION_MAX_DEPTH = 1024, OPTION_DEFAULT_MIN_LEAK = 4 << 20 };

enum { OPTION_DEFAULT_KEEP = 20 };

enum fail_on { FAIL_ON_LEAK, FAIL_ON_UNRELEASED, FAIL_ON_GROWTH, FAIL_ON_COUNT };

#define OPTION_PREFIX "GPULEAK_"

/* The text comes last: whoever has seen it can count on the files. */
enum output_format {
    OUTPUT_JSON,
    OUTPUT_HTML,
    OUTPUT_FOLDED,
    OUTPUT_METRICS,
    OUTPUT_TEXT,
    OUTPUT_COUNT
};

/* Strings point at the text that was parsed, and are NULL when unset. */
struct options {
    const char *outputs[OUTPUT_COUNT];
    const char *ledger_dir;
    const char *suppressions;
    const char *mine; /* patterns, with commas between */
    int signal;       /* 0 for none */
    double interval;  /* seconds; 0 for none */
    int keep;         /* numbered reports, where there is an interval; 0 for all */
    int depth;
    int exit_code; /* 0 when there is no gate */
    enum fail_on fail_on;
    uint64_t max_peak; /* bytes; 0 for no limit */
    uint64_t min_leak; /* bytes */
    bool pools;
    bool holders;
    bool quiet;
    bool verbose;
    bool peak;
    bool debuginfod;
    bool arguments;
    bool follow;
};

struct option_spec {
    const char *variable; /* GPULEAK_LEDGER_DIR */
    const char *flag;     /* ledger-dir */
    const char *argument; /* DIR; NULL for a switch, whose flag stands for the value 1 */
    const char *help;
    size_t field;
    /* Returns NULL, or what a good value looks like; then the field is left as it was. */
    const char *(*parse)(const char *text, void *field);
};

/* Ends with a row whose variable is NULL. */
extern const struct option_spec option_specs[];

/* Set by `gpuleak run`, not by users: a folder in which each recorder that starts makes an empty
 * file, named as its ledger is, for its reporter to write the outcome in. */
#define OPTION_RUN_FOLDER "GPULEAK_RUN_FOLDER"

/* A file there, in which the first process to be refused a GPU says why. */
#define RUN_REFUSAL_FILE "refusal"

typedef void option_complaint(void *context, const struct option_spec *spec, const char *value,
                              const char *expected);

/* A variable's value in an environment, which may be NULL. */
const char *environment_value(char *const *environment, const char *name);

/* An empty variable is unset. A bad value leaves the default, and is passed to `complain` unless
 * that is NULL. */
void options_from(char *const *environment, struct options *options, option_complaint *complain,
                  void *context);

/* Parses one value. Returns NULL, or what a good value looks like. */
const char *option_set(struct options *options, const struct option_spec *spec, const char *value);

/* A process's rank, and the number of ranks, as its launcher gives them; -1 when unknown. */
void options_rank(char *const *environment, int *rank, int *rank_count);

/* The descriptor that an output's path, such as /dev/stdout, stands for; or -1. */
int option_descriptor(const char *path);
