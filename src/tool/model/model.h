/* The model: one report in memory. It is built from a ledger or from JSON, and every output is
 * rendered from it.
 *
 * load/ fills in the facts, and nothing changes them afterwards. Conclusions lie apart, in each
 * struct's member `judged`: judge/ and check/ draw them, and render/ puts them into words.
 *
 * Everything in a report lives in its arena, and goes with report_free. Strings are never NULL
 * (unknown is ""), and are raw bytes: each renderer escapes them. Times are seconds since the
 * program started. */
#pragma once

#include "shared/apis.h"
#include "shared/notices.h"
#include "shared/options.h"
#include "shared/path.h"
#include "shared/unseen.h"
#include "tool/model/account.h"
#include "tool/model/basics.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

/* What the evidence says of a site's pile. The worst is last. */
#define CONCLUSIONS(X)                                                                \
    X(UNSTATED, "unstated") /* in an older report, where what is growing is a leak */ \
    X(NO_PILE, "no-pile")                                                             \
    X(SET_UP, "set-up")                                                               \
    X(CACHE, "cache")                                                                 \
    X(USED, "used")                                                                   \
    X(RESERVE, "reserve") /* a pool's, whose blocks have sites of their own */        \
    X(EARLIER, "earlier")                                                             \
    X(STILL_HELD, "still-held")                                                       \
    X(UNDECIDED, "undecided") /* in an older report */                                \
    X(UNSEEN, "unseen")                                                               \
    X(GROWING, "growing")                                                             \
    X(LEAK, "leak")

/* Who is to release what a site made. */
#define OWNERS(X)                                                                       \
    X(USER, "user")                                                                     \
    X(RUNTIME, "runtime")     /* what a GPU runtime makes for itself and keeps */       \
    X(POOL, "pool")           /* the reserve of a known pool */                         \
    X(FRAMEWORK, "framework") /* a known framework's own handles, streams and caches */ \
    X(KEPT, "kept")           /* the program said that it keeps these on purpose */

/* How much a site matters, worst first. The first two are leaks. */
#define STANDINGS(X)                                                                  \
    X(PILED_UP, "piled-up")     /* also when it was released in the end */            \
    X(UNRELEASED, "unreleased") /* the user's, and live at exit or since a mark */    \
    X(GROWING, "growing")                                                             \
    X(STILL_HELD, "still-held")                                                       \
    X(IN_USE, "in-use") /* the user's, and live in a program that had not finished */ \
    X(APART, "apart")   /* not the user's to release, or kept on purpose */           \
    X(SUPPRESSED, "suppressed")                                                       \
    X(RELEASED, "released")

#define FINDING_TYPES(X)                        \
    X(ALLOCATION_FAILURE, "allocation-failure") \
    X(FAILED_RELEASE, "failed-release")         \
    X(HELD, "held")                             \
    X(FREED_AT_SHUTDOWN, "freed-at-shutdown")   \
    X(LATE_RELEASE, "late-release")             \
    X(QUEUED, "queued")                         \
    X(CHURN, "churn")                           \
    X(POOL_RESERVE, "pool-reserve")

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
#define AS_CONCLUSION(constant, name) CONCLUSION_##constant,
#define AS_OWNER(constant, name) OWNER_##constant,
#define AS_STANDING(constant, name) STANDING_##constant,
#define AS_FINDING(constant, name) FINDING_##constant,
#define AS_GAUGE(constant, name) GAUGE_##constant,

enum reason { REASONS(AS_REASON) REASON_COUNT };
enum verdict { VERDICTS(AS_VERDICT) VERDICT_COUNT };
enum conclusion { CONCLUSIONS(AS_CONCLUSION) CONCLUSION_COUNT };
enum owner { OWNERS(AS_OWNER) OWNER_COUNT };
enum standing { STANDINGS(AS_STANDING) STANDING_COUNT };
enum finding_type { FINDING_TYPES(AS_FINDING) FINDING_TYPE_COUNT };
enum gauge { GAUGES(AS_GAUGE) GAUGE_COUNT };

extern const char *const api_names[API_COUNT];
extern const char *const kind_names[KIND_COUNT];
extern const char *const memory_names[MEMORY_COUNT];
extern const char *const language_names[LANGUAGE_COUNT];
extern const char *const fault_names[FAULT_COUNT];
extern const char *const overhead_names[OVERHEAD_COUNT];
extern const char *const reason_names[REASON_COUNT];
extern const char *const verdict_names[VERDICT_COUNT];
extern const char *const conclusion_names[CONCLUSION_COUNT];
extern const char *const cause_names[CAUSE_COUNT];
extern const char *const contents_names[CONTENTS_COUNT];
extern const char *const root_names[ROOT_COUNT];
extern const char *const step_names[STEP_COUNT];
extern const char *const owner_names[OWNER_COUNT];
extern const char *const standing_names[STANDING_COUNT];
extern const char *const finding_names[FINDING_TYPE_COUNT];
extern const char *const gauge_names[GAUGE_COUNT];
extern const char *const unseen_names[UNSEEN_COUNT];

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

/* Why something got its verdict. */
enum ground {
    NO_HISTORY,
    MADE_ONCE,
    NEVER_ROSE,
    RECYCLES,
    MADE_IN_ONE_GO,
    MADE_EARLY,
    PART_OF_MODEL,
    MADE_BY_LAYERS,
    FIXED_SET,
    POOLS_RESERVE,
    GOES_WITH_BLOCKS,
    USED_AGAIN,
    OVER,
    STOPPED_UNSEEN,
    /* It is growing, and this is why it is no leak. */
    STILL_READ,
    TURNS_OVER,
    BOUNDED,
    OUTGROWS_ITS_BOUND,
    WITHIN_ONE_CALL,
    SMALL,
    TOO_FEW_ROUNDS,
    RELEASED_ONCE,
    USE_UNSEEN,
    LIBRARYS_OWN,
    HOLDER_NOT_YET_SOUGHT,
    /* It is a leak. */
    NEVER_USED_AGAIN,
    ONLY_VIEWS,
    ONLY_GARBAGE,
    STILL_RISING,
    /* Of a sampled figure. */
    NOT_MEASURED,
    RUN_TOO_SHORT,
    ROSE_EVENLY,
    ROSE_LITTLE,
    LEVELLED_OFF,
    LIKE_WARM_UP,
    STILL_WARMING_UP,
    GROUND_COUNT,
};

/* The figures behind a verdict. */
struct basis {
    enum ground ground;
    double from, to, seconds; /* a sampled figure's rise */
    size_t stacks;            /* that were judged together; 0 for a site alone */
    uint64_t full_bytes;      /* of a container with a bound, once it has reached that */
};

struct trend {
    enum verdict verdict;
    enum conclusion conclusion;
    double bytes_per_second, count_per_second; /* while it grew */
    double seconds_to_limit;                   /* 0 when unknown or not growing */
    const char *limit;                         /* "device", "container", "host" or "" */
    struct basis basis;
    const char *evidence; /* the basis, as a sentence */
};

/* The life of one block, or of several that were much alike. Those three are on the work clock. */
struct lifetime {
    struct amount size;
    double time; /* of its birth */
    uint64_t born, used, died;
    bool is_live;           /* then `died` is the present */
    bool is_unseen;         /* it may have been used after `used`, out of our sight */
    bool is_among_replaced; /* its container has released another, which the site replaced */
    uint32_t container;     /* the number of that in which a search last found it; or 0 */
    /* The number of the run in which it was released, or 0. A run is of many blocks that were
     * released one after another in the order of their birth, or in the reverse. */
    uint32_t run;
};

/* The facts that a site is judged by, beside its history and its holders. */
struct lives {
    struct lifetime *items; /* of what was live at its last birth, the oldest first */
    size_t count;
    double last;                    /* that birth */
    uint64_t first_work, last_work; /* at its first and last birth */
    bool has_replaced;              /* other blocks were released before it */
    uint64_t longest_replaced;      /* of their lives */
    uint64_t longest_reuse;         /* the greatest age at which a block was used before it */
    uint64_t woken_count;           /* blocks that had long been idle, and were used after it */
    uint64_t woken_work;            /* when the last of those was; or 0 */
    uint64_t collected_work; /* when a call of gc.collect() last released one before it; or 0 */
    bool is_counted;         /* a search after it found a holder for all that was live */
    /* The function whose own variables kept the most blocks before it, or ""; and how many. */
    const char *local_of;
    uint64_t local_count;
    enum unseen_reason unseen_reason; /* for those of its blocks that are unseen */
    uint64_t threads;                 /* that took it to a new top */
    uint64_t threads_ended;           /* of any threads, while those came */
    uint64_t shared_count; /* blocks that were exported; or mappings that their exporter freed */
    int peer;              /* the other process, or 0 */
    double search_seconds; /* for which searches for holders held it up, while it rose */
    double search_seconds_before; /* the same of all the run, up to its last top */
};

/* What a site has piled up. `top` is a fact, and the judge finds the rest. */
struct pile {
    struct amount top;
    struct amount kept; /* without the temporaries and the healthy blocks of the same site */
    bool is_estimate;   /* the newest of those were counted by the pile's pace */
    uint64_t rounds;    /* readings of the work clock at which those were made */
    uint64_t calls;     /* of the user's line, that made them; 0 when unknown */
    double first, last; /* their first and last birth */
    uint64_t first_work, last_work;
    uint64_t used_count; /* any that are in neither figure are unknown */
    struct amount unused;
    /* What earlier releases judged by. It is only read and written again. */
    struct {
        struct amount temporaries;
        uint64_t teeth, byte_rises, evicted, last_use_work;
        bool is_recycling, is_present;
    } stored;
};

struct step {
    enum step_type type;
    const char *name; /* "" for a type that has none */
};

/* What led to some of a site's blocks, when they were last searched for. See holders.h. */
struct holder {
    enum language language;
    enum root root;
    const char *name;     /* the root's */
    const char *local_of; /* the function of which the root is a local, or "" */
    struct step *steps;
    size_t step_count;
    const char *path;    /* all that as text: trainer.history[*]['output'] */
    bool is_bare_handle; /* the path ends in a number, which nothing releases by itself */
    bool is_in_array;    /* the path ends in a library's array */
    bool lacks_types;    /* debug information would have given more steps */
    bool has_replaced;   /* its site has made a block since this container lost one; not stored */
    const char *cycle;   /* for garbage, the attribute that closes the cycle, or "" */
    enum cause cause;
    enum contents contents;
    struct amount kept;
    uint32_t container;     /* its number, which the paths into one container share; or 0 */
    uint32_t bound, length; /* of its container, if that has a bound */
};

/* What any one search saw of a site, also where a later one has replaced it. */
struct sighting {
    uint64_t search; /* their numbers rise */
    uint64_t number; /* its own */
    struct holder holder;
    bool is_librarys; /* a local in a library's code, whose name would tell the user nothing */
};

/* A site's part in its pool at one moment. */
struct pool_share {
    struct amount held;
    uint64_t pinned_bytes; /* of the segments that its blocks lie in */
};

/* How a pool's blocks lay in its segments at one moment. */
struct pool_layout {
    uint64_t in_use_bytes;
    uint64_t occupied_bytes; /* of the segments that hold a block */
    uint64_t largest_free_bytes;
    struct amount idle;  /* the other segments */
    uint64_t idle_sizes; /* how many sizes those come in */
};

struct pool {
    const char *name; /* of its library */
    bool is_on_host;
    bool is_seen; /* its blocks are; otherwise only its reserve is known */
    struct amount in_use;
    uint64_t peak_in_use_bytes;
    uint64_t reserved_bytes, peak_reserved_bytes;
    struct history in_use_history, reserved_history;
    struct pool_layout layout, layout_at_failure;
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

struct source_line {
    const char *file, *text; /* they may be NULL while `line` is 0 */
    uint32_t line;
};

struct site_judgement {
    struct trend trend;
    enum owner owner;
    const char *library;     /* the pool, framework or library that it belongs to */
    int user_frame;          /* the index of the frame to fix, or -1 */
    bool is_held_by_globals; /* of C or C++: all that is live */
    bool suppressed;
    struct amount over_baseline; /* by so much it exceeds the budget of the rule that covers it */

    /* The classifier's. */
    enum standing standing;
    bool is_leak;
    bool fails[FAIL_ON_COUNT];
    struct amount leaked; /* what piled up, or what is unreleased */

    unsigned pile_group; /* the same for the sites that are one pile; 0 for a site alone */
    int goes_with;       /* the site of the blocks that each of these comes with, or NO_SITE */

    const char *source;        /* the text of the line to fix, or "" */
    struct source_line filled; /* where its holder's container is filled */
    const char
        *owner_class; /* whose constructor makes these, and destructor releases them; or NULL */
    const char *advice;
    enum category category;             /* of most of its memory */
    int64_t bytes_change, count_change; /* since the previous report, if there was one */
    struct site_spread spread;
};

struct site {
    const char *api;
    enum kind kind;
    enum memory memory;
    struct stack stack;
    enum gpu_api gpu_api;
    /* What the stack shows. These three are not in a stored report. */
    const char *maker;    /* the known library that made it, such as "PyTorch" */
    bool in_pool;         /* the maker's pool asked for it */
    bool in_handle_call;  /* it was made inside a call such as cublasCreate */
    bool made_by_runtime; /* as a GPU runtime set itself up */
    bool
        is_released; /* what the program has released of another site's, and the driver still has */
    uint64_t abandoned; /* user events that were released before they were completed */
    uint64_t allocations, allocated_bytes, smallest_bytes, largest_bytes;
    struct amount live;
    struct amount at_peak;
    struct amount reclaimed;        /* ended by a reset or a destroyed context */
    struct amount kept;             /* the part of `live` that is kept on purpose */
    struct amount of_ended_threads; /* the part of `live` whose threads have ended */
    double call_seconds;            /* inside the driver, to create and to release */
    int device;                     /* that of most of its live bytes, or -1 */
    const char *phase;              /* in which it first allocated */
    int pool;                       /* for blocks: an index into the pools; or NO_POOL */
    int segment_of;                 /* likewise, for a pool's reserve */
    int64_t driver_bytes;           /* what the driver's own figure gained as these were made */
    uint64_t captured_bytes; /* of graphs: what was allocated in their captures, and stayed */
    struct pool_share share, share_at_failure;
    struct lives lives;
    struct pile pile;
    struct holder *holders; /* the largest first */
    size_t holder_count;
    uint64_t searched_count; /* the blocks whose holders were looked for then; 0 if unknown */
    bool was_searched_fully; /* a block without a holder had none that a search can find */
    uint64_t held_at_exit;   /* the blocks that the search at exit found in variables */
    /* From here to the history, they are not in a stored report. */
    struct sighting *sightings;
    size_t sighting_count;
    bool is_pooled_by_driver; /* stream-ordered or graph memory */
    bool made_in_backward, ended_in_backward, ended_elsewhere;
    uint64_t longest_life; /* of the blocks that it has released, in work */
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

    struct site_judgement judged;
};

/* The recorder's failures are facts. The other findings are added by the judge. */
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
    int pool;            /* that ran out, or whose reserve is meant; or NO_POOL */
    uint64_t work_after; /* a failure: the work since it last happened */
    bool was_final; /* a driver's refusal, after which no pool has made a block or failed itself */
    double seconds; /* churn: the time spent; a failure: when it first happened */
    struct {
        bool suppressed;
        bool matters; /* it is worth interrupting the user for */
        const char *message, *advice;
    } judged;
};

struct device {
    const char *name;
    int ordinal;
    enum gpu_api gpu_api;
    bool shares_host_memory;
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

    struct {
        struct trend trends[GAUGE_COUNT];
        struct footprint_part
            *parts; /* they add up to the driver's figure; "unexplained" is last */
        size_t part_count;
    } judged;
};

struct process {
    int pid;
    const char **command;
    size_t command_count;
    const char *host;
    int rank, rank_count; /* -1 when unknown */
    const char *started;  /* ISO 8601, UTC */
    double start_time;    /* the same in seconds since 1970; 0 when unknown */
    int exit_status;      /* -1 when unknown */
};

struct totals {
    uint64_t live_bytes, live_count; /* all owners, suppressed or not; bytes of counted memory */
    uint64_t peak_bytes;
    double peak_time;
    uint64_t peak_block_bytes; /* of all pools' blocks together */
    uint64_t allocations;
    uint64_t dropped; /* creations that the recorder had no room for */
    struct amount by_memory[MEMORY_COUNT];
    struct {
        struct amount by_owner[OWNER_COUNT];
        struct amount suppressed;
        uint64_t peak_in_use_bytes; /* with pools' blocks in place of their reserves */
    } judged;
};

struct text_list {
    const char **items;
    size_t count;
};

struct notice {
    enum notice_type type;
    const char *subject;
    uint64_t number;
};

struct report_judgement {
    bool is_incomplete;            /* something could not be seen or recorded */
    bool needs_attention;          /* that, or something is wrong: what a quiet run still prints */
    bool is_in_doubt;              /* something large lies where we cannot see */
    enum gauge unexplained_growth; /* a figure that grows by more than ours; or GAUGE_COUNT */
    bool has_previous;             /* the sites' `_change` fields and `previous_time` are valid */
    double previous_time;
    struct text_list unused_suppressions;
    struct text_list blind_spots, remarks; /* the notices, as sentences */
    struct text_list diagnosis;            /* the sentences that open the report */
    struct account peak, failure;
};

struct report {
    struct arena *arena;
    enum reason reason;
    unsigned number; /* the first report of a process is 1 */
    double time;
    bool since_mark;       /* only what was made since a mark of the program's is listed as live */
    bool knows_holders;    /* of all of that, or of all at _exit: a block without one has no Python
                              object */
    double walk_time;      /* when holders were last searched for; 0 if never. Not stored. */
    double search_seconds; /* for which searches for holders held the program up */
    const char *mine;      /* patterns of the user's own code, or NULL. Not stored. */
    const char *directory,
        *class_path;      /* where a JVM started, and its classes; or NULL. Not stored. */
    const char *sysroot;  /* where the program's files are now, or NULL. Not stored. */
    bool pools_requested; /* GPULEAK_POOLS was on */
    uint64_t work; /* kernels, copies out of the device, and creations that followed a release */
    uint64_t min_leak;     /* GPULEAK_MIN_LEAK */
    unsigned stream_count; /* that kernels ran on, at least */
    struct process process;
    struct job job;
    struct totals totals;
    struct site *sites;
    size_t site_count;
    struct finding *findings;
    size_t finding_count;
    struct pool *pools;
    size_t pool_count;
    struct device *devices;
    size_t device_count;
    struct thread *threads;
    size_t thread_count;
    struct phase *phases;
    size_t phase_count;
    struct footprint footprint;
    struct peak_facts peak_facts;
    struct notice *notices;
    size_t notice_count;
    struct text_list unseen; /* the libraries in whose memory a leak would be out of sight */
    struct report_judgement judged;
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
void report_add_notice(struct report *report, enum notice_type type, const char *subject,
                       uint64_t number);
void report_add_text(struct report *report, struct text_list *list, const char *text);

static inline bool report_has_ended(const struct report *report) {
    return report->reason == REASON_EXIT || report->reason == REASON_ABRUPT;
}
