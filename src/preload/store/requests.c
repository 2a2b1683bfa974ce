#include "preload/store/requests.h"

#include "preload/base/clock.h"
#include "preload/base/lock.h"
#include "preload/store/writer.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>

enum {
    POLL_MS = 50,
    SILENCE_MS = 3000,   /* without a heartbeat: the reporter is stopped, or never got going */
    DEADLINE_MS = 30000, /* even with one: it may be stuck behind a full pipe */
    DRIVER_MS = 300,
    MAX_DRIVER_MISSES = 3,
};

enum outcome { ANSWERED, STILL_BUSY, SILENT };

static _Atomic bool is_listening;
static _Atomic unsigned driver_misses;
static struct lock check_lock;

void requests_reset(bool has_reporter) {
    is_listening = has_reporter;
    driver_misses = 0;
    if (!has_reporter)
        lock_reset(&check_lock);
}

static uint32_t ask(struct ledger_request *request) {
    uint32_t ticket = atomic_fetch_add(&request->asked, 1) + 1;
    atomic_fetch_add(&ledger->control.doorbell, 1);
    futex_wake(&ledger->control.doorbell, INT_MAX);
    return ticket;
}

bool requests_reporter_is_dead(void) {
    int saved_errno = errno;
    pid_t pid = (pid_t)atomic_load(&ledger->control.reporter_pid);
    bool is_dead = pid > 0 && kill(pid, 0) && errno == ESRCH;
    errno = saved_errno;
    return is_dead;
}

static uint64_t now_ms(void) {
    return clock_exact() / 1000000;
}

static enum outcome await(_Atomic uint32_t *answer, uint32_t ticket, uint64_t deadline_ms) {
    uint64_t start = now_ms();
    uint64_t last_beat_at = start;
    uint32_t last_beat = atomic_load(&ledger->control.heartbeat);
    for (;;) {
        bool is_dead = requests_reporter_is_dead();
        uint32_t seen = atomic_load(answer);
        if ((int32_t)(seen - ticket) >= 0)
            return ANSWERED;
        uint64_t now = now_ms();
        uint32_t beat = atomic_load(&ledger->control.heartbeat);
        if (beat != last_beat) {
            last_beat = beat;
            last_beat_at = now;
        }
        if (is_dead || now - last_beat_at > SILENCE_MS) {
            is_listening = false;
            return SILENT;
        }
        if (now - start >= deadline_ms)
            return STILL_BUSY;
        uint64_t left_ms = deadline_ms - (now - start);
        futex_wait(answer, seen, left_ms < POLL_MS ? (int)left_ms : POLL_MS);
    }
}

void request_snapshot(void) {
    ask(&ledger->control.snapshot);
}

void request_snapshot_and_wait(void) {
    struct ledger_request *request = &ledger->control.snapshot;
    uint32_t ticket = ask(request);
    if (is_listening)
        await(&request->answered, ticket, DEADLINE_MS);
}

uint64_t request_check(uint64_t since_serial, char *text, size_t size) {
    struct ledger_check *check = &ledger->control.check;
    lock_take(&check_lock);
    check->since_serial = since_serial;
    check->is_silent = text != NULL;
    bool is_answered = is_listening && await(&check->request.answered, ask(&check->request),
                                             DEADLINE_MS) == ANSWERED;
    uint64_t count = is_answered ? check->leaked_count : UINT64_MAX;
    if (text && is_answered)
        snprintf(text, size, "%.*s", (int)sizeof check->diagnosis, check->diagnosis);
    lock_drop(&check_lock);
    return count;
}

void request_failure_report(void) {
    struct ledger_request *request = &ledger->control.allocation_failure;
    uint32_t ticket = ask(request);
    if (is_listening)
        await(&request->copied, ticket, SILENCE_MS);
}

bool request_exit_report(void) {
    struct ledger_request *request = &ledger->control.exit;
    return await(&request->answered, ask(request), DEADLINE_MS) != SILENT;
}

/* For the requests that have a thread of their own in the reporter. */
static bool ask_directly(struct ledger_request *request, uint64_t deadline_ms) {
    if (!is_listening)
        return false;
    uint32_t ticket = atomic_fetch_add(&request->asked, 1) + 1;
    futex_wake(&request->asked, INT_MAX);
    return await(&request->answered, ticket, deadline_ms) == ANSWERED;
}

bool request_growth(uint64_t size) {
    ledger->control.wanted_size = size;
    return ask_directly(&ledger->control.growth, SILENCE_MS) &&
           ledger->control.granted_size >= size;
}

int64_t request_driver_bytes(void) {
    if (driver_misses >= MAX_DRIVER_MISSES)
        return -1;
    uint64_t bytes = ask_directly(&ledger->control.driver, DRIVER_MS) ? ledger->control.driver_bytes
                                                                      : UINT64_MAX;
    driver_misses += bytes == UINT64_MAX;
    return (int64_t)bytes;
}

void request_native_search(void) {
    atomic_fetch_add(&ledger->control.native_search.asked, 1);
    futex_wake(&ledger->control.native_search.asked, INT_MAX);
}

bool request_native_await(uint64_t end_ns) {
    struct ledger_request *request = &ledger->control.native_search;
    uint64_t now = clock_exact();
    return is_listening && await(&request->answered, request->asked,
                                 end_ns > now ? (end_ns - now) / 1000000 : 0) == ANSWERED;
}
