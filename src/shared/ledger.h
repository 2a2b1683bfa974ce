/* The ledger: the file in which the recorder keeps what it knows, so that it outlasts the process.
 *
 * A header is followed by entries, from sizeof(struct ledger_header) up to `used`. Entries never
 * move or go away. They name each other by ledger_ref, an offset in the file, where 0 means none.
 * An entry is whole before `used` covers it, and a record is published by its last store, so the
 * file can be read after a kill at any instruction. A reader trusts nothing in it.
 *
 * Times are nanoseconds of CLOCK_MONOTONIC since `origin_ns`. Like a core file, a ledger is read by
 * the version that wrote it. */
#pragma once

#include "shared/apis.h"
#include "shared/notices.h"
#include "shared/options.h"
#include "shared/unseen.h"

#include <stdatomic.h>
#include <stdint.h>

#define LEDGER_MAGIC "gpuleak" /* eight bytes with its NUL */
#define LEDGER_VERSION 12

/* A ledger is FOLDER/HOST-PID-START.ledger, where START is the process's `started_ns`, and FOLDER
 * is GPULEAK_LEDGER_DIR or else gpuleak-UID under /dev/shm, $TMPDIR or /tmp. Where none can be
 * written it is a memfd of the same name. */
#define LEDGER_SUFFIX ".ledger"

/* The recorder starts `gpuleak watch GENERATION PATH` in a session of its own, with the ledger open
 * on this descriptor, the program's standard error on 2, its standard output on 1 if a report is to
 * go there, /dev/null on the rest of 0 to 2, every signal blocked, and the program's environment
 * less LD_PRELOAD, with the options as they were at load. PATH is empty for a memfd. The recorder
 * holds flock(LOCK_EX) on the ledger until the program is gone. (A memfd that cannot be opened a
 * second time is not locked, and `unlocked` says so.) */
#define LEDGER_REPORTER_FD 3

typedef uint32_t ledger_ref;

enum ledger_type {
    LEDGER_STRING = 1,
    LEDGER_MODULE,
    LEDGER_NATIVE_STACK,
    LEDGER_SCRIPT_FRAME,
    LEDGER_SCRIPT_STACK,
    LEDGER_SITE,
    LEDGER_HISTORY,
    LEDGER_RECORDS,
    LEDGER_THREAD,
    LEDGER_NOTE,
    LEDGER_PHASE,
    LEDGER_LAYOUT,
    LEDGER_SCRATCH, /* bytes that the two processes pass to each other, and that readers skip */
    LEDGER_LIFETIMES,
    LEDGER_TIMELINE,
};

/* Starts every entry, on an 8-byte boundary. `size` is exact and includes this head; the next entry
 * starts at the next boundary. */
struct ledger_entry {
    uint32_t type;
    uint32_t size;
};

/* Bytes of any encoding, without a terminator. */
struct ledger_string {
    struct ledger_entry entry;
    char text[];
};

struct ledger_module {
    struct ledger_entry entry;
    ledger_ref path;     /* absolute, where that could be found out */
    ledger_ref build_id; /* a string of raw bytes */
    uint32_t is_program; /* the executable, not a shared library */
};

/* `address` is a return address less the module's load bias: an address of the ELF file. Code that
 * belongs to no module, such as a JIT's, has 0 in every field. */
struct ledger_native_frame {
    uint64_t address;
    ledger_ref module;
    uint32_t interrupted; /* by a signal: the address is that of an instruction, not a return */
};

/* Innermost first, without the recorder's own frames. */
struct ledger_native_stack {
    struct ledger_entry entry;
    uint64_t truncated;
    struct ledger_native_frame frames[];
};

struct ledger_script_frame {
    struct ledger_entry entry;
    ledger_ref function;
    ledger_ref qualified_name; /* with its class; 0 where the interpreter does not say */
    ledger_ref file;
    uint32_t line;
    uint16_t language;
    uint16_t is_entry; /* called from native code: the outermost frame of one interpreter call */
};

/* Innermost first. */
struct ledger_script_stack {
    struct ledger_entry entry;
    uint32_t truncated;
    ledger_ref frames[];
};

struct ledger_trace {
    ledger_ref native;
    ledger_ref script;
};

/* What was live at a site over a run of its own events (each a creation or an end). The minimum,
 * maximum and last are of the values just after each event. */
struct ledger_bucket {
    uint64_t first_ns, last_ns;
    uint64_t min_bytes, max_bytes, last_bytes;
    uint32_t min_count, max_count, last_count;
    uint32_t events; /* saturates */
};

/* What was live at a site just after one event. */
struct ledger_event {
    uint64_t ns, bytes;
    uint32_t count;
};

enum { LEDGER_WAITING_EVENTS = 8, LEDGER_COARSE_BUCKETS = 64, LEDGER_FINE_BUCKETS = 32 };

/* A site's past. Its open bucket, when full, goes to the fine ring and is also merged into the last
 * coarse bucket. Full coarse buckets are merged in pairs, in place: after a kill in the middle of
 * that, skip the buckets that go back in time. */
struct ledger_history {
    struct ledger_entry entry;
    uint32_t coarse_count;
    uint32_t coarse_span; /* events in a full coarse bucket; 0 stands for 1 */
    uint64_t fine_total;  /* ever put in the ring: the next goes to fine_total % its size */
    struct ledger_bucket coarse[LEDGER_COARSE_BUCKETS], fine[LEDGER_FINE_BUCKETS];
};

enum ledger_site_flag {
    SITE_RUNTIME = 1, /* the CUDA runtime asked for this context, module or library itself */
    SITE_POOLED_BY_DRIVER = 2, /* stream-ordered or graph memory */
    /* The twin of the site with the same key but for this flag. A record moves here when the
     * program has released it and the driver has not, as while a queued command needs it. */
    SITE_RELEASED = 4,
    SITE_ON_HOST = 8, /* blocks of a pool of pinned memory */
    /* No stack's, and without records: the sum of the block sites whose `api`, which is their
     * pool's name, and whose SITE_ON_HOST are the same. It exists if the pool is watched. */
    SITE_POOL_TOTAL = 16,
    SITE_OWN_POOL = 32, /* blocks that the program announces, whose segments we do not know */
};

struct ledger_site_key {
    struct ledger_trace trace;
    ledger_ref api; /* the wrapped call: the runtime's name when it came through our export */
    uint8_t kind;
    uint8_t memory;
    uint8_t gpu_api;
    uint8_t flags;
};

/* Of `count` blocks that were released one after another. The readings of the work clock and the
 * time are those of the first. */
struct ledger_lifetime {
    uint64_t bytes;
    uint32_t count : 31;
    uint32_t is_unseen : 1; /* it may have been used later than `used`, out of our sight */
    ledger_ref kept_by;     /* as in its record, or 0 */
    uint64_t born, used, died;
    uint64_t born_ns;
};

/* The entry may have room for more than its site's `ended_count` says. */
struct ledger_lifetimes {
    struct ledger_entry entry;
    struct ledger_lifetime items[];
};

/* Where a site's blocks have been made and released: on a framework's thread for backward(), or on
 * another. */
enum ledger_pass { MADE_IN_BACKWARD = 1, ENDED_IN_BACKWARD = 2, ENDED_ELSEWHERE = 4 };

/* What is kept of the lives of a site's blocks, beside the records of those that are live. Ages are
 * on the work clock. A block is replaced if the site makes another after it has been released. */
struct ledger_lives {
    uint64_t first_work, first_ns; /* of its first birth */
    /* The greatest age at which a block was used: so far, and as it stood at the birth before the
     * latest use, which was at `reuse_work`. */
    uint64_t longest_reuse, earlier_reuse, reuse_work;
    /* Blocks that were used since that birth, and idle for the last 3/4 of their lives up to it;
     * and when the last of them woke. */
    uint64_t woken_work;
    uint32_t woken_count;
    uint32_t unseen_reason; /* where that is the site's own, and not the header's */
    /* The threads that took it to a new top, and how many of any threads ended meanwhile. */
    uint32_t threads, threads_ended;
    uint32_t newest_thread, ended_before; /* the recorder's own */
    /* Blocks that were exported; or mappings that the exporter has freed. `peer` is the other
     * process, or 0. */
    uint32_t shared_count;
    int32_t peer;
    ledger_ref more_ended; /* those after the first */
    uint32_t ended_shift;  /* each of them is of up to 2 to this power of blocks */
    /* The work clock when gc.collect() last released a block, and the same at the birth before. */
    uint64_t collected_work, earlier_collected_work;
    /* The control's `searching_ns` at its first and its latest top. */
    uint64_t first_paused_ns, top_paused_ns;

    /* Every event needs the rest. */
    uint64_t top_count, top_bytes;
    uint64_t newest_serial, last_work, last_ns; /* of its last birth */
    uint64_t longest_life, longest_replaced;
    uint32_t ended_count; /* the lifetimes of the blocks that were released since its last birth */
    uint32_t passes;      /* of enum ledger_pass */
    struct ledger_lifetime first_ended;
};

/* A site may exist with no allocations. Its `live_` fields feed the history, and can be one event
 * off after a kill: the records are the truth. */
struct ledger_site {
    struct ledger_entry entry;
    struct ledger_site_key key;
    ledger_ref total; /* for a pool's blocks: the SITE_POOL_TOTAL */
    /* What was live here at the peak, if `peak_epoch` is the header's; otherwise, what is live. */
    uint64_t peak_epoch, bytes_at_peak, count_at_peak;

    uint64_t reclaimed_count, reclaimed_bytes; /* ended by a reset or a destroyed context */
    uint32_t abandoned;    /* user events that were released before they were completed */
    ledger_ref segment_of; /* the SITE_POOL_TOTAL of a pool that has put a block in one of these */
    uint32_t walk;         /* the last search for holders that saw most of its pile; or 0 */
    uint32_t walked_count, old_count; /* the recorder's own */
    uint64_t walked_work;             /* the recorder's own */
    uint64_t counted_serial; /* `lives.newest_serial` then, if `walk` found all that was live */
    uint32_t searched_count, found_count; /* the blocks that `walk` looked for, and found held */
    uint32_t was_searched_fully;          /* `walk` looked everywhere */
    uint32_t held_at_exit; /* the blocks that the search at exit found in variables */
    struct {
        uint32_t walk, searched, found, ending;
        uint64_t next_newest;
    } tally;                 /* the recorder's own */
    int64_t driver_bytes;    /* what the driver's own figure gained as these were made */
    uint64_t captured_bytes; /* of graphs: what was allocated in their captures, and stayed */
    /* Time inside the driver. Of quick calls, and of those in a journal, only some are timed. */
    uint64_t timed_creates, create_ns, timed_releases, release_ns;

    /* What every event changes lies together, from the middle of `lives` on, and away from the key,
     * which all threads read. */
    struct ledger_lives lives;
    uint64_t allocations;
    uint64_t watched_until; /* the recorder's own */
    uint64_t allocated_bytes, smallest_bytes, largest_bytes;
    uint64_t live_bytes, live_count;
    ledger_ref history;
    uint32_t open_span;        /* events in a full open bucket */
    struct ledger_bucket open; /* events that are in no other bucket */
    /* Newer still. While buckets are narrow, events wait here and go into them together: that
     * spares a quiet site its history, and a program with many sites most of its cache misses. */
    uint32_t waiting_count;
    uint32_t calm_catch_ups; /* the recorder's own */
    struct ledger_event waiting[LEDGER_WAITING_EVENTS];
};

enum ledger_record_flag {
    RECORD_KEPT = 1,           /* the program said that it keeps this on purpose */
    RECORD_AWAITS_DRIVER = 2,  /* it lasts until the driver says that it is gone */
    RECORD_UNFINISHED = 4,     /* a user event without its status */
    RECORD_WATCHED = 8,        /* commands are searched for it */
    RECORD_SETTLED = 16,       /* it was watched until it had clearly been used again */
    RECORD_IN_JOURNAL = 32,    /* the recorder's own */
    RECORD_ESCAPED = 64,       /* it can be used without a command that names it */
    RECORD_OPENS_ROUND = 128,  /* the recorder's own */
    RECORD_OLD = 256,          /* the recorder's own */
    RECORD_FOLLOWED = 512,     /* it has no size, and is watched whether or not commands are read */
    RECORD_HOST_WRITES = 1024, /* the recorder's own */
    RECORD_SHARED = 2048,      /* the recorder's own */
    RECORD_COUNTED_AS_SHARED = 4096, /* the recorder's own */
    RECORD_MAPPED = 8192,            /* the recorder's own */
    RECORD_IN_TIMELINE = 16384,      /* the recorder's own */
    RECORD_FOUND = 32768,            /* a search has found its holder */
};

/* One live handle, or a free slot when `serial` is 0. The serial is stored last and cleared first,
 * and is never used again: a copy is whole if the serial is the same before and after it. */
struct ledger_record {
    _Atomic uint64_t serial;
    uint64_t handle;
    uint64_t bytes;
    uint64_t born_ns;
    uint64_t born_work;
    union {
        uint64_t address;   /* of borrowed memory */
        uint64_t used_work; /* of a block that is or was watched; 0 until it is used */
    };
    ledger_ref site;
    ledger_ref thread;
    ledger_ref parent;   /* the record that this one keeps alive */
    uint32_t references; /* the program's own; 0 when only holders keep it alive */
    ledger_ref retains;  /* the newest NOTE_RETAIN of this handle */
    ledger_ref label;
    uint32_t holders; /* records whose parent this is */
    uint32_t scope;   /* the recorder's own */
    ledger_ref link;  /* the recorder's own */
    uint16_t device;  /* 1 + an index into the header's devices; 0 when unknown */
    uint16_t flags;
    ledger_ref kept_by; /* with RECORD_FOUND: the NOTE_KEPT_BY of the last search that found it */
};

/* Whether the recorder can tell by itself that a record is not the program's to release. It counts
 * the others for gpuleak.h and for the bare list. Only the reporter calls anything a leak. */
static inline bool ledger_is_set_apart(unsigned site_flags, unsigned record_flags) {
    return site_flags & (SITE_RUNTIME | SITE_RELEASED) || record_flags & RECORD_KEPT;
}

struct ledger_records {
    struct ledger_entry entry;
    struct ledger_record records[];
};

/* Allocations that a thread has not yet added to their site's. */
struct ledger_pairs {
    uint64_t count, bytes;
    ledger_ref site;
};

/* Used again for another thread once this one has ended and has no records left. */
struct ledger_thread {
    struct ledger_entry entry;
    uint32_t id;
    uint32_t ended;
    char name[16];
    uint64_t records;
    struct ledger_pairs pairs;
    uint8_t padding[64]; /* so that no two threads count in one cache line */
};

enum ledger_note_type {
    /* `api` at `trace` failed with `error` (none if it never returned, or claimed success on a dead
     * handle), for the reason `fault`. `site` made the handle, where that is known. */
    NOTE_FAILED_RELEASE = 1,
    /* `api` at `trace` ran out of memory with `error`. `bytes` is the last request; 0 if unknown.
     */
    NOTE_ALLOCATION_FAILURE,
    /* The same of a pool, whose name is `api`. */
    NOTE_POOL_FAILURE,
    /* A block of at least LEDGER_LARGE_BYTES from `site` was released at `trace`, and the same
     * thread's next allocation of memory was at the site `other`. `bytes` is their sum. */
    NOTE_RELEASE_THEN_CREATE,
    /* `api` at `trace` retained the handle. `other` is its previous distinct retain. */
    NOTE_RETAIN,
    /* `fault` is a notice_type, `text` its subject and `error` its number. */
    NOTE_NOTICE,
    /* The packed path `text` of path.h, whose root is of the type `error`, led to blocks of `site`
     * in the walk whose number is `last_work`. `fault` is the cause. `api` is the function of which
     * the root is a local, or 0; for ROOT_CYCLE, the packed path that closes the cycle. */
    NOTE_KEPT_BY,
    /* The same, from a search that only serves to explain the peak. */
    NOTE_KEPT_AT_PEAK,
    /* The layer of a model whose address is `bytes` has the packed path `text`. */
    NOTE_LAYER,
    /* The Python file `text` is the notebook's cell number `error`, whose source is `api`. */
    NOTE_CELL,
};

enum { LEDGER_LARGE_BYTES = 1 << 20 };

struct ledger_note_key {
    uint16_t type;
    uint16_t fault;
    struct ledger_trace trace;
    ledger_ref api, site, other;
    ledger_ref text; /* for a failure, the name of the error */
    int32_t error;
};

/* Ignore a note whose count is 0. */
struct ledger_note {
    struct ledger_entry entry;
    struct ledger_note_key key;
    uint64_t count, bytes, first_ns, last_ns;
    uint64_t last_work;
    uint64_t last_serial;   /* for a failure or a walk: that of the newest record then */
    uint64_t lost_serial;   /* the site's newest when a block of a holder's first ended; or 0 */
    uint32_t bound, length; /* of a holder's container, where it has a bound */
    /* Of a holder. */
    uint8_t language, lacks_types, contents, is_bare_handle, is_librarys, is_in_array;
};

/* Where the live blocks were when memory last ran out. The entry may have room for more. */
struct ledger_layout {
    struct ledger_entry entry;
    uint64_t count;
    int64_t overhead_bytes[OVERHEAD_COUNT]; /* as in the header, less what is live in its pools */
    struct ledger_extent {
        uint64_t start, bytes;
        uint64_t site;
    } extents[];
};

enum { LEDGER_SPANS = 8192, LEDGER_MOST_DIMENSIONS = 6, SPAN_IS_LIVE = UINT16_MAX };

enum ledger_span_flag {
    SPAN_USED = 1,   /* after any fill that came with its making */
    SPAN_UNSEEN = 2, /* it may have been used later than `used`, out of our sight */
    SPAN_USED_IN_BACKWARD = 4,
    SPAN_ENDED_IN_BACKWARD = 8,
    SPAN_IN_EARLIER_PEAK = 16,
    SPAN_HELD_WHILE_IDLE = 32, /* its holder was seen after its last use */
    SPAN_SHAPED_BY_VIEW = 64,  /* its shape is as the program sees it, and not as it was made */
    SPAN_LIVE_AT_FAILURE = 128,
};

/* A large block's life, in ticks. A tick is the index of a span, and lasts from the birth of that
 * block to the birth of the next. */
struct ledger_span {
    uint64_t bytes; /* 0 if it turned out to be a pool's segment */
    /* The most that was live in this tick: of counted memory, and of the device pools' blocks. */
    uint64_t live_bytes, block_bytes;
    uint64_t layer; /* the address of the model's layer that made it; or 0 */
    ledger_ref site;
    ledger_ref record; /* while it is live */
    ledger_ref holder; /* the note of the last search that found it */
    struct ledger_trace last_use;
    uint16_t used, died; /* each may be SPAN_IS_LIVE, which is later than any tick */
    uint16_t flags;
    uint8_t element_type; /* 1 + PyTorch's number for it; 0 if it is not known as a tensor */
    uint8_t dimension_count;
    uint32_t dimensions[LEDGER_MOST_DIMENSIONS];
};

/* The large blocks around the latest peak that was much higher than all before it. Those that were
 * live at its start come first, and their ticks have no figures. */
struct ledger_timeline {
    struct ledger_entry entry;
    uint32_t count;
    uint32_t failure_tick; /* 1 + that in which memory last ran out; or 0 */
    uint64_t earlier_live_bytes, earlier_block_bytes; /* the peaks before its start */
    struct ledger_span spans[LEDGER_SPANS];
};

/* The program named the time from here to the next phase. */
struct ledger_phase {
    struct ledger_entry entry;
    uint64_t start_ns;
    ledger_ref name;
};

struct ledger_device {
    char name[64];
    uint8_t uuid[16];     /* all zero when unknown */
    uint64_t total_bytes; /* 0 when unknown */
    uint16_t gpu_api;
    uint8_t shares_host_memory; /* an integrated GPU, as on a Jetson, or a CPU device */
    uint8_t guards_managed;     /* the CPU may not touch managed memory while a kernel runs */
    int32_t ordinal;
};

/* The recorder makes a request by raising its counter, then raising `doorbell` and waking that
 * futex. The reporter answers by storing the value that it saw, and waking the word it stored to.
 * A recorder that waits gives up when `heartbeat` stands still for a second. */
struct ledger_request {
    _Atomic uint32_t asked;
    _Atomic uint32_t copied;   /* the reporter has its copy of the ledger */
    _Atomic uint32_t answered; /* every output is written */
};

enum ledger_gate { GATE_UNANSWERED, GATE_PASSED, GATE_FAILED };
enum ledger_signal_state { SIGNAL_OFF, SIGNAL_OURS, SIGNAL_TAKEN };

/* A program's question: what has leaked since a mark? It asks one at a time. */
struct ledger_check {
    struct ledger_request request;
    uint32_t is_silent; /* a leak gets no report */
    uint64_t since_serial;
    /* A descriptor of the program's, in which it wants the report as JSON; or 0. */
    uint64_t json_descriptor, json_device, json_inode;
    uint32_t waives_last_report; /* it need not be made, unless it is to be written or judged */
    uint64_t leaked_count;       /* UINT64_MAX if the reporter could not tell */
    char diagnosis[4096];
};

struct ledger_control {
    /* Raised, with the doorbell, each time that a reporter is started: because the last one did not
     * answer, or because standard error has changed. An older reporter leaves without a word. */
    _Atomic uint32_t generation;
    _Atomic uint32_t doorbell;
    _Atomic uint32_t heartbeat; /* the reporter raises it every 100 ms while a request is open */
    _Atomic uint32_t reporter_pid;
    _Atomic uint32_t lacks_stderr; /* the newest reporter's leads nowhere, by the program's doing */
    struct ledger_request snapshot, allocation_failure, exit;
    struct ledger_check check;
    _Atomic uint32_t gate; /* stored before the exit request is answered */
    /* The driver's figure for the program, now. It has a futex of its own, `driver.asked`, so that
     * a report does not delay it; only `driver.answered` is stored. UINT64_MAX means unknown. */
    struct ledger_request driver;
    _Atomic uint64_t driver_bytes;

    /* A recorder that can no longer open its file has the reporter grow it to `wanted_size`. This
     * too has a futex of its own. `granted_size` is stored before the answer. */
    struct ledger_request growth;
    _Atomic uint64_t wanted_size, granted_size;

    /* The other way round: before a snapshot, the reporter asks the recorder's thread to find what
     * keeps objects alive. The futex is `walk.asked`. For a check, `walk_since_serial` is
     * its mark, and the recorder moves that to `walked_since_serial` once the walk is complete. */
    struct ledger_request walk;
    _Atomic uint32_t has_walker, is_walking;
    _Atomic uint64_t walked_ns;    /* the start of the last that ended; 1 during the first */
    _Atomic uint64_t searching_ns; /* for which all searches have held the program up */
    _Atomic uint64_t walk_since_serial, walked_since_serial;

    /* The recorder asks what keeps native code's blocks: see shared/native_search.h. It has a futex
     * of its own. */
    struct ledger_request native_search;
    _Atomic uint64_t native_question;
    _Atomic uint32_t native_answer, native_answer_size;
};

/* Which file a descriptor is open on. All zero for none. */
struct file_identity {
    uint64_t device, inode;
};

enum { LEDGER_MAX_DEVICES = 64, LEDGER_REPORTER_AREA_BYTES = 48 * 1024 };

struct ledger_header {
    char magic[8];
    uint32_t version;
    _Atomic uint32_t used;

    int32_t pid;
    int32_t rank, rank_count; /* -1 when unknown */
    char host[68];
    uint64_t started_ns; /* CLOCK_REALTIME at `origin_ns` */
    uint64_t origin_ns;
    ledger_ref command;    /* the program and its script, each followed by a NUL */
    ledger_ref directory;  /* where the program was started: relative paths start here */
    ledger_ref class_path; /* of a JVM */
    ledger_ref mine;       /* GPULEAK_MINE */
    uint64_t min_leak;     /* GPULEAK_MIN_LEAK */
    uint32_t unlocked;
    uint32_t has_nothing_to_report; /* the process was refused a GPU, and is ending */
    uint32_t signal_number, signal_state;
    /* For an output such as /dev/fd/3: what that descriptor was when the program started. */
    struct file_identity output_files[OUTPUT_COUNT];

    /* Set when the program calls exit. For _exit and quick_exit, only the first two are. */
    int32_t exit_status;
    uint32_t has_quit;
    uint64_t exit_ns, exit_cpu_ns;

    struct ledger_control control;

    _Alignas(64) uint64_t live_bytes; /* of counted memory */
    uint64_t peak_bytes, peak_ns, peak_epoch;
    uint64_t events, last_event_ns;
    _Atomic uint64_t dropped; /* creations that could not be recorded */
    uint64_t pooled_bytes;    /* live in the driver's pools: part of OVERHEAD_POOL_RESERVE */
    /* The pools' blocks have a peak of their own. So have those on a device, and at that one
     * their sites' `_at_peak` figures are taken. */
    uint64_t block_bytes, block_peak_bytes, block_peak_epoch;
    uint64_t device_block_bytes, device_block_peak_bytes, block_peak_ns;

    /* The work clock is the sum of `turnovers` and `commands`. A turnover is a creation that
     * follows a release, so taking a program apart is no work. */
    uint64_t turnovers;
    uint32_t has_released;
    ledger_ref failure_layout, timeline;
    _Alignas(64) _Atomic uint64_t commands; /* kernels, and copies out of device memory */
    _Atomic uint64_t stream_bits;   /* one for each stream that kernels ran on, by its hash */
    _Atomic uint64_t reads_until;   /* commands up to this one are searched for watched blocks */
    _Atomic uint64_t unseen_serial; /* blocks up to this one may have been used out of our sight */
    _Atomic uint32_t unseen_reason; /* the latest for that */

    /* Valid where bit `1 << overhead` of `overheads_measured` is set. */
    _Alignas(64) int64_t overhead_bytes[OVERHEAD_COUNT];
    int64_t overheads_at_peak[OVERHEAD_COUNT]; /* less what was live in the driver's pools */
    uint32_t overheads_measured;
    _Atomic uint32_t device_count;
    struct ledger_device devices[LEDGER_MAX_DEVICES];

    /* The reporter's samples, and what it passes to its successor. The recorder leaves it zero. */
    _Alignas(64) uint8_t reporter_area[LEDGER_REPORTER_AREA_BYTES];
};

/* The driver's own memory, without the blocks that are live in its pools. */
static inline void ledger_overheads(const struct ledger_header *header,
                                    int64_t bytes[OVERHEAD_COUNT]) {
    for (int i = 0; i < OVERHEAD_COUNT; i++)
        bytes[i] = header->overhead_bytes[i];
    bytes[OVERHEAD_POOL_RESERVE] =
        (int64_t)((uint64_t)bytes[OVERHEAD_POOL_RESERVE] - header->pooled_bytes);
}

/* The count of the peaks at which a site's `_at_peak` figures are taken. */
static inline uint64_t ledger_peak_epoch_of(const struct ledger_header *header,
                                            const struct ledger_site *site) {
    return site->total && !(site->key.flags & SITE_ON_HOST) ? header->block_peak_epoch
                                                            : header->peak_epoch;
}
