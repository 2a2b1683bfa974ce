/* The account of one moment, the peak or a failure: what the memory was, and what could go. */
#pragma once

#include "tool/model/basics.h"

/* The quoted names are public. The user's own memory comes first. */
#define CATEGORIES(X)                                                             \
    X(WEIGHTS, "weights")                                                         \
    X(GRADIENTS, "gradients")                                                     \
    X(OPTIMIZER, "optimizer-state")                                               \
    X(ACTIVATIONS, "activations") /* saved for backward() */                      \
    X(KV_CACHE, "kv-cache")                                                       \
    X(TEMPORARIES, "temporaries")                                                 \
    X(DATA, "data") /* anything else of the user's */                             \
    X(PINNED, "pinned")                                                           \
    X(MANAGED, "managed")                                                         \
    X(WORKSPACES, "workspaces")                                                   \
    X(UNSEEN_POOL, "unseen-pool")                                                 \
    X(RESERVE, "pool-reserve") /* what was not in use */                          \
    X(CONTEXT, "context")                                                         \
    X(CODE, "code") /* modules, and the buffers that the driver makes for them */ \
    X(STREAMS, "streams")                                                         \
    X(GRAPHS, "graphs")                                                           \
    X(KERNEL_STACKS, "kernel-stacks")                                             \
    X(ROUNDING, "rounding")                                                       \
    X(UNEXPLAINED, "unexplained")

/* What refused the memory. */
#define LIMITS(X)                                                       \
    X(DEVICE, "device")                                                 \
    X(OTHER_PROCESSES, "other-processes")                               \
    X(CAP, "cap") /* a pool's own setting, such as a memory fraction */ \
    X(CONTAINER, "container")                                           \
    X(HOST, "host")                                                     \
    X(UNKNOWN, "unknown")

#define AS_CATEGORY(constant, name) CATEGORY_##constant,
#define AS_LIMIT(constant, name) LIMIT_##constant,

enum category { CATEGORIES(AS_CATEGORY) CATEGORY_COUNT };
enum limit { LIMITS(AS_LIMIT) LIMIT_COUNT };

extern const char *const category_names[CATEGORY_COUNT];
extern const char *const limit_names[LIMIT_COUNT];

struct dimensions {
    uint64_t *items;
    size_t count;
};

/* A large block's life, in ticks: see struct ledger_span. */
struct span {
    int site; /* NO_SITE for one that does not count */
    uint64_t bytes;
    uint64_t live_bytes, block_bytes;
    size_t used, died; /* `died` is the last tick for one that is live */
    bool is_live, was_used, is_unseen, was_used_in_backward, ended_in_backward;
    struct stack last_use;
    const char *element_type, *layer;
    uint64_t holder;          /* the number of its sighting; or 0 */
    bool was_held_while_idle; /* by that */
    struct dimensions shape;
    bool is_shaped_by_view, was_live_at_failure, was_in_earlier_peak;
};

/* The facts of an account, beside the sites'. They are not in a stored report. */
struct peak_facts {
    struct span *spans;
    size_t span_count;
    double block_peak_time;
    uint64_t commands;   /* kernels and copies that were seen */
    size_t failure_tick; /* 1 + that in which memory last ran out; or 0 */
    uint64_t earlier_live_bytes, earlier_block_bytes;
    int64_t overheads_at_peak[OVERHEAD_COUNT], overheads_at_failure[OVERHEAD_COUNT];
    /* The driver's highest figure, or 0; and its overheads then. */
    uint64_t highest_bytes;
    double highest_time;
    int64_t overheads_at_highest[OVERHEAD_COUNT];
    /* When the driver last refused memory: its figure, and what was in use on the fullest device by
     * any process. Each may be 0. */
    uint64_t refused_bytes, refused_device_bytes;
};

/* What one holder, or else one line, had of a category. */
struct account_item {
    int site;           /* the one with the most of it; or NO_SITE */
    const char *holder; /* its path, or the name of a library; or "" */
    struct amount held;
};

struct account_part {
    enum category category;
    int64_t bytes;              /* only what is unexplained can be negative */
    bool is_beside;             /* it is on the host, and not in the driver's figure */
    struct account_item *items; /* the largest first */
    size_t item_count;
};

struct large_block {
    int site;
    uint64_t bytes, count; /* of each of so many that are alike */
    enum category category;
    const char *holder, *layer, *element_type; /* each may be "" */
    struct dimensions shape;
    bool is_made_in_backward;
};

/* Blocks that were live without need. */
struct saving {
    int site;
    const char *holder; /* or "" */
    enum category category;
    struct amount idle;
    uint64_t saved_bytes; /* by so much the peak would be lower without them */
    bool is_never_used;
    bool was_used_in_backward;
    struct stack last_use; /* it may have no frames */
};

/* Of many blocks, as in a cache, only hindsight may tell which use was the last. */
static inline bool saving_is_hindsight(const struct saving *saving) {
    return !saving->is_never_used && saving->idle.count > 1 &&
           saving->category != CATEGORY_GRADIENTS;
}

struct account {
    uint64_t total_bytes; /* 0 where there is no account */
    double time;
    bool is_drivers;  /* the total is the driver's figure, and not only what was asked of it */
    bool is_estimate; /* no reading of that figure fell on the moment */
    struct account_part *parts; /* the largest first, but what is unexplained last */
    size_t part_count;
    struct large_block *largest;
    size_t largest_count;
    uint64_t never_used_bytes, past_use_bytes; /* at least */
    struct saving *savings;                    /* the best first */
    size_t saving_count;

    /* Of a failure. */
    int finding; /* an index into the findings; -1 for the peak */
    enum limit limit;
    int64_t limit_bytes; /* its size, or what the other processes had; or UNKNOWN_BYTES */
};

static const struct account no_account = {
    .finding = -1, .limit = LIMIT_UNKNOWN, .limit_bytes = UNKNOWN_BYTES};
