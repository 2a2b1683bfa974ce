#include "preload/link/requests.h"

#include "preload/base/stderr.h"
#include "preload/link/spawn.h"
#include "preload/record/state.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>

enum {
    POLL_MS = 50,
    SILENCE_MS = 3000,   /* without a heartbeat: the reporter is stopped, or never got going */
    DEADLINE_MS = 30000, /* even with one: it may be stuck behind a full pipe */
    GAUGE_MS = 300,
    MAX_GAUGE_MISSES = 3,
};

enum outcome { ANSWERED, STILL_BUSY, SILENT };

static int spawn_error; /* of the last attempt */
static _Atomic bool is_silent;
static _Atomic unsigned gauge_misses;
static struct stderr_identity reporter_stderr;

int request_reporter(void) {
    int fd = ledger_open_for_reporter();
    if (fd < 0)
        return EBADF;
    reporter_stderr = stderr_identify();
    spawn_error = spawn_reporter(fd, reporter_stderr.is_open);
    atomic_store(&is_silent, spawn_error != 0);
    atomic_store(&gauge_misses, 0);
    return spawn_error;
}

static bool has_reporter(void) {
    return !spawn_error && atomic_load(&ledger->control.generation);
}

static uint32_t ask(struct ledger_request *request) {
    uint32_t ticket = atomic_fetch_add(&request->asked, 1) + 1;
    atomic_fetch_add(&ledger->control.doorbell, 1);
    futex_wake(&ledger->control.doorbell, INT_MAX);
    return ticket;
}

static bool reporter_is_dead(void) {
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
        bool is_dead = reporter_is_dead();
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
            atomic_store(&is_silent, true);
            return SILENT;
        }
        if (now - start > deadline_ms)
            return STILL_BUSY;
        futex_wait(answer, seen, POLL_MS);
    }
}

void request_snapshot(void) {
    ask(&ledger->control.snapshot);
}

void request_snapshot_and_wait(uint64_t since_serial) {
    struct ledger_request *request = &ledger->control.snapshot;
    atomic_store(&ledger->control.since_serial, since_serial);
    uint32_t ticket = ask(request);
    if (has_reporter() && !atomic_load(&is_silent))
        await(&request->answered, ticket, DEADLINE_MS);
}

void request_failure_report(void) {
    struct ledger_request *request = &ledger->control.allocation_failure;
    uint32_t ticket = ask(request);
    if (has_reporter() && !atomic_load(&is_silent))
        await(&request->copied, ticket, SILENCE_MS);
}

int request_exit_report(void) {
    struct ledger_request *request = &ledger->control.exit;
    /* A test runner may have had standard error redirected when the reporter was started. */
    struct stderr_identity now = stderr_identify();
    if (has_reporter() && now.is_open && !stderr_is_same(now, reporter_stderr))
        request_reporter();
    if (!has_reporter())
        return spawn_error ? spawn_error : EBADF;
    uint32_t ticket = ask(request);
    if (await(&request->answered, ticket, DEADLINE_MS) != SILENT)
        return 0;
    if (request_reporter() == 0 && await(&request->answered, ticket, DEADLINE_MS) != SILENT)
        return 0;
    return ETIMEDOUT;
}

int64_t request_driver_bytes(void) {
    struct ledger_request *request = &ledger->control.gauge;
    if (!has_reporter() || atomic_load(&is_silent) ||
        atomic_load(&gauge_misses) >= MAX_GAUGE_MISSES)
        return -1;
    uint32_t ticket = atomic_fetch_add(&request->asked, 1) + 1;
    futex_wake(&request->asked, INT_MAX);
    uint64_t bytes = await(&request->answered, ticket, GAUGE_MS) == ANSWERED
                         ? atomic_load(&ledger->control.gauge_bytes)
                         : UINT64_MAX;
    if (bytes == UINT64_MAX)
        atomic_fetch_add(&gauge_misses, 1);
    return (int64_t)bytes;
}
