/* How the recorder asks the reporter what keeps the blocks of C and C++.
 *
 * The recorder lays a question out in its own memory, stores that address in `native_question`, and
 * raises `native_search.asked`. The reporter reads the question, and all else, through the two
 * descriptors below. It writes an answer of up to `native_answer_size` bytes at the offset
 * `native_answer` of the ledger, and then stores `native_search.answered`. The recorder asks
 * nothing new before that. */
#pragma once

#include "shared/kinds.h"
#include "shared/path.h"

#include <stdint.h>

/* The program's /proc/self/mem and /proc/self/maps, which the reporter inherits. The kernel checks
 * rights when they are opened, so it needs none of its own. */
enum { NATIVE_MEMORY_FD = 4, NATIVE_MAPS_FD = 5 };

/* Registers have DWARF's numbers. */
#if defined(__x86_64__)
enum { NATIVE_FP = 6, NATIVE_SP = 7, NATIVE_REGISTERS = 17 };
#define NATIVE_CALLEE_SAVED UINT64_C(0xf048)
#else
enum { NATIVE_FP = 29, NATIVE_SP = 31, NATIVE_REGISTERS = 32 };
#define NATIVE_CALLEE_SAVED UINT64_C(0x3ff80000)
#endif

struct native_registers {
    uint64_t pc;    /* 0 for a thread that is running */
    uint64_t known; /* a bit for each of the values */
    uint64_t values[NATIVE_REGISTERS];
};

struct native_module {
    uint64_t start, end, bias;
    uint64_t path, build_id; /* their addresses */
    uint64_t thread_data;    /* of the thread that asks; or 0 */
    uint32_t entry;          /* in the ledger; 0 if it is in no stack */
    uint16_t path_size, build_id_size;
    bool is_program, is_ours;
};

struct native_block {
    uint64_t start, end, serial;
    uint32_t site,
        module; /* their entries in the ledger: the module is the one that called the driver */
    bool is_suspect, is_temporary; /* as in struct live_block */
};

enum { NATIVE_MOST_MODULES = 1024, NATIVE_MOST_THREADS = 256, NATIVE_MOST_HOLDERS = 256 };

/* One without blocks only has the reporter read the debug information. */
struct native_question {
    int64_t deadline_ns;    /* of CLOCK_MONOTONIC */
    uint64_t newest_serial; /* of the handle that the asking thread is just making; or 0 */
    uint32_t is_at_exit;
    uint32_t module_count, thread_count, block_count;
    struct native_module modules[NATIVE_MOST_MODULES];
    struct native_registers threads[NATIVE_MOST_THREADS]; /* the first is the one that asks */
    struct native_block blocks[];                         /* in order of address */
};

struct native_holder {
    char path[256];   /* packed */
    char detail[248]; /* the function of which its root is a local, or a packed cycle */
    uint16_t root, cause;
    uint16_t lacks_types, is_minority;
};

enum native_end {
    NATIVE_FAILED, /* nothing follows */
    NATIVE_STOPPED,
    NATIVE_FINISHED,
    NATIVE_EXHAUSTIVE, /* it saw every thread, and had types */
};

/* For a block that says nothing of its site, such as the one that is just being made. */
enum { NATIVE_LEFT_OUT = UINT16_MAX };

/* After the holders comes a uint16_t for each block: 0, or 1 + its holder's index, or
 * NATIVE_LEFT_OUT. */
struct native_answer {
    uint32_t end, holder_count;
    struct native_holder holders[];
};

static inline size_t native_answer_size(size_t holder_count, size_t block_count) {
    return sizeof(struct native_answer) + holder_count * sizeof(struct native_holder) +
           block_count * sizeof(uint16_t);
}
