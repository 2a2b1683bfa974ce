/* The model: one report in memory. It is built from a ledger or from JSON, the analyses fill in its
 * conclusions, and every output is rendered from it.
 *
 * Everything in a report lives in its arena, and goes with report_free. Strings are never NULL
 * (unknown is ""), and are raw bytes: each renderer escapes them. Times are seconds since the
 * program started. */
#pragma once

#include "shared/kinds.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UNKNOWN_BYTES (-1)
#define NO_SITE (-1)

/* As in kinds.h, the quoted names are public. */
#define REASONS(X)                              \
    X(EXIT, "exit")                             \
    X(SNAPSHOT, "snapshot")                     \
    X(ALLOCATION_FAILURE, "allocation-failure") \
    X(ABRUPT, "abrupt")

#define VERDICTS(X)           \
    X(UNDECIDED, "undecided") \
    X(STEADY, "steady")       \
    X(LEVELLED, "levelled")   \
    X(GROWING, "growing")

/* Who is to release what a site made. */
#define OWNERS(X)                                                                       \
    X(USER, "user")                                                                     \
    X(RUNTIME, "runtime")     /* what a GPU runtime makes for itself and keeps */       \
    X(POOL, "pool")           /* the reserve of a known pool */                         \
    X(FRAMEWORK, "framework") /* a known framework's own handles, streams and caches */ \
    X(KEPT, "kept")           /* the program said that it keeps these on purpose */

#define FINDING_TYPES(X)                        \
    X(ALLOCATION_FAILURE, "allocation-failure") \
    X(FAILED_RELEASE, "failed-release")         \
    X(HELD, "held")                             \
    X(FREED_AT_SHUTDOWN, "freed-at-shutdown")   \
    X(LATE_RELEASE, "late-release")             \
    X(CHURN, "churn")

/* The figures that are sampled all through the run. */
#define GAUGES(X)                                                       \
    X(TRACKED, "tracked")     /* our own live total */                  \
    X(DRIVER, "driver")       /* the driver's figure for the process */ \
    X(RESIDENT, "resident")   /* the host's resident size */            \
    X(HEAP, "heap")           /* its anonymous part */                  \
    X(LIBRARIES, "libraries") /* its part that is mapped from files */  \
    X(SHARED, "shared")       /* its shared memory, without the ledger */

#define AS_REASON(constant, name) REASON_##constant,
#define AS_VERDICT(constant, name) VERDICT_##constant,
#define AS_OWNER(constant, name) OWNER_##constant,
#define AS_FINDING(constant, name) FINDING_##constant,
#define AS_GAUGE(constant, name) GAUGE_##constant,

enum reason { REASONS(AS_REASON) REASON_COUNT };
enum verdict { VERDICTS(AS_VERDICT) VERDICT_COUNT };
enum owner { OWNERS(AS_OWNER) OWNER_COUNT };
enum finding_type { FINDING_TYPES(AS_FINDING) FINDING_TYPE_COUNT };
enum gauge { GAUGES(AS_GAUGE) GAUGE_COUNT };

extern const char *const kind_names[KIND_COUNT],
    *const memory_names[MEMORY_COUNT],
        *const language_names[LANGUAGE_COUNT],
            *const fault_names[FAULT_COUNT],
                *const overhead_names[OVERHEAD_COUNT],
                    *const reason_names[REASON_COUNT],
                        *const verdict_names[VERDICT_COUNT],
                            *const owner_names[OWNER_COUNT],
                                *const finding_names[FINDING_TYPE_COUNT],
                                    *const gauge_names[GAUGE_COUNT];

struct frame {
    const char *function; /* demangled */
    const char *file;
    const char *module; /* its path; "" for an interpreted frame */
    uint64_t offset;    /* in the module's ELF file */
    uint32_t line;      /* 0 when unknown */
    enum language language;
    bool inlined;    /* into the next frame */
    bool in_program; /* the module is the executable */
    bool is_user;    /* a conclusion: the user's own code, not a library's */
};

/* Innermost first. Several stacks may share one array of frames. */
struct stack {
    struct frame *frames;
    size_t count;
    bool truncated;
};

/* What was live over a run of a site's own events: the values just after each. */
struct bucket {
    double first, last;
    uint64_t events;
    uint64_t min_bytes, max_bytes, last_bytes;
    uint64_t min_count, max_count, last_count;
};

/* In order of time. Nothing was live before the first bucket. */
struct history {
    struct bucket *buckets; /* the whole run */
    size_t count;
    struct bucket *recent; /* its end once more, in finer steps; may be empty */
    size_t recent_count;
};

struct trend {
    enum verdict verdict;
    double bytes_per_second, count_per_second; /* while it grew */
    double seconds_to_limit;                   /* 0 when unknown or not growing */
    const char *limit;                         /* "device", "container", "host" or "" */
    const char *evidence;                      /* a sentence that backs the verdict */
};

struct amount {
    uint64_t bytes, count;
};

/* One of a site's live handles. */
struct survivor {
    double born;
    uint64_t handle, bytes;
    uint32_t references;
    int32_t thread; /* its id */
    int device;     /* an index into the devices, or -1 */
    const char *label;
};

/* The program has let go of `held` of a site's handles, and those of the site `holder` have not. */
struct hold {
    int holder;
    struct amount held;
};

/* A call that retained `handles` of a site's live handles. */
struct retain {
    const char *api;
    struct stack stack;
    uint64_t handles;
};

/* `released` large blocks of a site were released at `stack`, each right before the same thread
 * allocated at the site `next`. */
struct handover {
    struct stack stack;
    int next;
    struct amount released;
};

/* A figure over the processes of a merged report. One without the site counts as 0. */
struct spread {
    uint64_t min, median, max;
};

struct rank_list {
    int *items;
    size_t count;
};

/* Only a report that merges several has these two. */
struct site_spread {
    unsigned live_in, growing_in; /* how many processes */
    struct spread bytes, count;
    struct rank_list outliers;
};

struct job {
    unsigned process_count; /* 0 for the report of one process */
    struct spread live_bytes, peak_bytes;
    struct rank_list outliers, missing;
};

enum { SITE_MAX_SURVIVORS = 64 };

struct site {
    const char *api;
    enum kind kind;
    enum memory memory;
    struct stack stack;
    bool is_opencl;
    bool made_by_runtime; /* the recorder's hint, SITE_RUNTIME */
    uint64_t allocations, allocated_bytes, smallest_bytes, largest_bytes;
    struct amount live;
    struct amount at_peak;
    struct amount reclaimed;        /* ended by a reset or a destroyed context */
    struct amount kept;             /* the part of `live` that is kept on purpose */
    struct amount of_ended_threads; /* the part of `live` whose threads have ended */
    double call_seconds;            /* inside the driver, to create and to release */
    int device;                     /* that of most of its live bytes, or -1 */
    const char *phase;              /* in which it first allocated */
    struct history history;
    /* The oldest, the newest, and an even choice of those between, in order of birth. */
    struct survivor *survivors;
    size_t survivor_count;
    struct hold *holds;
    size_t hold_count;
    struct retain *retains;
    size_t retain_count;
    struct handover *handovers;
    size_t handover_count;

    /* Conclusions. */
    struct trend trend;
    enum owner owner;
    const char *library; /* the pool, framework or library that made it, such as "PyTorch" */
    const char *advice;
    int user_frame; /* the index of the frame to fix, or -1 */
    bool suppressed;
    int64_t bytes_change, count_change; /* since the previous report, if there was one */
    struct site_spread spread;
};

struct finding {
    enum finding_type type;
    int site;           /* or NO_SITE */
    int holder;         /* the site that holds it, or NO_SITE */
    const char *api;    /* the call that failed or released */
    struct stack stack; /* of that call */
    enum release_fault fault;
    int error;
    const char *error_name;
    uint64_t count, bytes;
    double seconds; /* churn: the time spent; a failure: when it first happened */
    const char *message, *advice;
    bool suppressed;
};

struct device {
    const char *name;
    int ordinal;
    bool is_opencl, shares_host_memory;
    int64_t total_bytes, free_bytes; /* or UNKNOWN_BYTES */
    struct amount live;
};

/* Only threads with live handles are listed. */
struct thread {
    int32_t id;
    const char *name;
    bool ended;
    struct amount live;
};

struct phase {
    const char *name;
    double start;
};

struct sample {
    double time;
    double cpu_seconds;         /* of the program so far; negative when unknown */
    uint64_t events;            /* creations and ends so far, at all sites */
    int64_t bytes[GAUGE_COUNT]; /* or UNKNOWN_BYTES */
};

struct footprint_part {
    const char *name;
    int64_t bytes;
};

struct footprint {
    struct sample *samples; /* in order of time; the last is the latest that could be taken */
    size_t sample_count;
    /* Each of these may be UNKNOWN_BYTES. */
    int64_t overheads[OVERHEAD_COUNT];
    int64_t rounding_bytes; /* of CUDA device blocks up to the driver's pages */
    int64_t container_limit_bytes, container_used_bytes;
    int64_t host_total_bytes, host_available_bytes;

    /* Conclusions. The parts add up to the driver's figure, and end with "unexplained". */
    struct trend trends[GAUGE_COUNT];
    struct footprint_part *parts;
    size_t part_count;
};

struct process {
    int pid;
    const char **command;
    size_t command_count;
    const char *host;
    int rank, rank_count; /* -1 when unknown */
    const char *started;  /* ISO 8601, UTC */
    int exit_status;      /* -1 when unknown */
};

struct totals {
    uint64_t live_bytes, live_count; /* all owners, suppressed or not; bytes of counted memory */
    uint64_t peak_bytes;
    double peak_time;
    uint64_t allocations;
    uint64_t dropped; /* creations that the recorder had no room for */
    struct amount by_memory[MEMORY_COUNT];
    struct amount by_owner[OWNER_COUNT];
    struct amount suppressed;
};

struct text_list {
    const char **items;
    size_t count;
};

struct report {
    struct arena *arena;
    enum reason reason;
    unsigned number; /* the first report of a process is 1 */
    double time;
    bool since_mark;   /* only what was made since a mark of the program's is listed as live */
    bool has_previous; /* the `_change` fields and `previous_time` are valid */
    double previous_time;
    bool pools_requested; /* GPULEAK_POOLS was set */
    struct process process;
    struct job job;
    struct totals totals;
    struct site *sites;
    size_t site_count;
    struct finding *findings;
    size_t finding_count;
    struct device *devices;
    size_t device_count;
    struct thread *threads;
    size_t thread_count;
    struct phase *phases;
    size_t phase_count;
    struct footprint footprint;
    struct text_list blind_spots; /* what could not be seen: with any, the report is not clean */
    struct text_list remarks;
    struct text_list unused_suppressions;
    struct text_list diagnosis; /* a conclusion: the sentences that open the report */
};

/* An empty report, with every field at its "unknown". Like all that allocates in the reporter, it
 * ends the process with a message when memory runs out. */
struct report *report_new(void);
void report_free(struct report *report);

/* Zeroed memory, and copies of text, that live as long as the report. */
void *report_alloc(struct report *report, size_t count, size_t size);
const char *report_text(struct report *report, const char *text, size_t length);
const char *report_format(struct report *report, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Makes room for one more item in an array that only this function has allocated, and returns the
 * array, which may have moved. The new item, at index `count`, is zeroed. */
void *report_grow(struct report *report, void *items, size_t count, size_t size);

/* Append an item with every field at its "unknown". The next append may move the array. */
struct site *report_add_site(struct report *report);
struct finding *report_add_finding(struct report *report, enum finding_type type);
void report_add_text(struct report *report, struct text_list *list, const char *text);
