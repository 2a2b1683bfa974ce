/* The watched program, as the reporter reaches it: through its ledger. */
#pragma once

#include "tool/load/area.h"

struct program {
    /* The header as it was at the start, out of reach of the program's stray writes. */
    struct ledger_header first;
    char *directory;

    struct ledger_header *header; /* mapped, and shared with the program */
    struct ledger_control *control;
    struct area *area;
    int ledger;

    bool has_proc; /* /proc/PID is the program */
    _Atomic bool is_gone;
    _Atomic bool is_judged; /* the gate is stored, and only the last report's writing remains */
    _Atomic int64_t heartbeat_deadline;
};

/* Maps the ledger, and starts the threads that wait for the program's death, keep the heartbeat and
 * grow the file. Returns NULL, or why it failed. `program` must last until the process ends. */
const char *program_attach(struct program *program, int ledger);

bool program_is_gone(struct program *program);

/* Where a path of the program's leads, to be freed: a relative one starts where the program did. */
char *program_path(const struct program *program, const char *path);

/* Nanoseconds since it started. */
uint64_t program_time(const struct program *program);

/* A program that waits for an answer does so while the heartbeat goes on. Call this before each
 * piece of work with the longest that it should take, so that work that hangs lets the program go.
 */
void program_may_wait(struct program *program, int64_t duration);

static inline bool request_is_open(struct ledger_request *request) {
    return request->asked != request->answered;
}
