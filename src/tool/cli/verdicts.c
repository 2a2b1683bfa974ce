#include "tool/cli/verdicts.h"

#include "tool/base/clock.h"
#include "tool/base/memory.h"
#include "tool/base/stream.h"
#include "tool/check/gate.h"
#include "tool/probe/process.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define REPORT_PATIENCE (120 * SECOND)
#define STRAGGLER_PATIENCE (5 * SECOND)
/* A program can die before its reporter has got as far as to attend. */
#define START_PATIENCE (2 * SECOND)
#define POLL_PERIOD (5 * MILLISECOND)

enum { MOST_FAILURES_SHOWN = 8 };

struct verdicts {
    char *path;
    DIR *folder;
};

enum progress { ANSWERED, RUNNING, REPORTING, UNATTENDED };

struct descendant {
    pid_t pid;
    enum progress progress;
    struct gate_answer answer;
};

struct verdicts *verdicts_open(void) {
    const char *bases[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};
    unsetenv(OPTION_RUN_FOLDER);
    for (size_t i = 0; i < sizeof bases / sizeof *bases; i++) {
        if (!bases[i] || bases[i][0] != '/')
            continue;
        char *path = memory_format("%s/gpuleak-run-XXXXXX", bases[i]);
        DIR *folder = mkdtemp(path) ? opendir(path) : NULL;
        if (folder) {
            struct verdicts *verdicts = memory_alloc(1, sizeof *verdicts);
            *verdicts = (struct verdicts){.path = path, .folder = folder};
            setenv(OPTION_RUN_FOLDER, path, true);
            return verdicts;
        }
        free(path);
    }
    return NULL;
}

/* The name is HOST-PID-START.ledger, and a host's name may hold dashes. */
static pid_t pid_in_name(const char *name) {
    const char *last = strrchr(name, '-');
    const char *before = last ? memrchr(name, '-', (size_t)(last - name)) : NULL;
    return before ? (pid_t)strtol(before + 1, NULL, 10) : 0;
}

static bool next_descendant(struct verdicts *verdicts, struct descendant *descendant) {
    const struct dirent *entry = NULL;
    while ((entry = readdir(verdicts->folder)) && !pid_in_name(entry->d_name))
        continue;
    if (!entry)
        return false;
    descendant->pid = pid_in_name(entry->d_name);
    struct gate_answer *answer = &descendant->answer;
    gate_read(dirfd(verdicts->folder), entry->d_name, answer);
    if (answer->answered)
        descendant->progress = ANSWERED;
    /* The id may be one of an inner namespace, and belong to a stranger in ours. */
    else if (process_is_running(descendant->pid) &&
             (answer->reporter || process_descends_from(descendant->pid, getpid())))
        descendant->progress = RUNNING;
    else if (answer->reporter && !process_is_stopped(answer->reporter))
        descendant->progress = REPORTING;
    else
        descendant->progress = UNATTENDED;
    return true;
}

static bool has_children_left(void) {
    pid_t pid = 0;
    while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return pid == 0;
}

/* How long after the program's end it is still worth waiting, as things stand. */
static int64_t patience_now(struct verdicts *verdicts, bool await_stragglers) {
    int64_t for_running = await_stragglers ? STRAGGLER_PATIENCE : 0;
    int64_t patience = has_children_left() ? for_running : 0;
    const int64_t by_progress[] = {[ANSWERED] = 0,
                                   [RUNNING] = for_running,
                                   [REPORTING] = REPORT_PATIENCE,
                                   [UNATTENDED] = START_PATIENCE};
    rewinddir(verdicts->folder);
    for (struct descendant descendant; next_descendant(verdicts, &descendant);)
        if (by_progress[descendant.progress] > patience)
            patience = by_progress[descendant.progress];
    return patience;
}

void verdicts_await(struct verdicts *verdicts, bool await_stragglers) {
    sigset_t interrupts;
    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGINT);
    sigaddset(&interrupts, SIGTERM);
    const struct timespec period = timespec_of(POLL_PERIOD);
    int64_t started = now_ns();
    int64_t deadline = INT64_MAX;
    while (verdicts && now_ns() < deadline &&
           now_ns() - started < patience_now(verdicts, await_stragglers)) {
        /* Not at once: this may be a repeat of the signal that ended the program. */
        if (sigtimedwait(&interrupts, NULL, &period) > 0 && deadline == INT64_MAX)
            deadline = now_ns() + START_PATIENCE;
    }
}

static const char *why_it_fails(const struct descendant *descendant) {
    if (descendant->progress == RUNNING)
        return "it is still running, so it could not be judged";
    if (descendant->progress != ANSWERED)
        return "there was no answer from its reporter";
    return descendant->answer.passed ? NULL : descendant->answer.reason;
}

bool verdicts_judge(struct verdicts *verdicts) {
    if (!verdicts)
        return true;
    size_t failures = 0;
    rewinddir(verdicts->folder);
    for (struct descendant descendant; next_descendant(verdicts, &descendant);) {
        const char *reason = why_it_fails(&descendant);
        if (reason && ++failures <= MOST_FAILURES_SHOWN)
            complain("the check failed for process %d: %s", descendant.pid, reason);
    }
    if (failures > MOST_FAILURES_SHOWN)
        complain("the check failed for %zu processes in all", failures);
    return failures == 0;
}

void verdicts_close(struct verdicts *verdicts) {
    if (!verdicts)
        return;
    rewinddir(verdicts->folder);
    for (const struct dirent *entry; (entry = readdir(verdicts->folder));)
        unlinkat(dirfd(verdicts->folder), entry->d_name, 0);
    closedir(verdicts->folder);
    rmdir(verdicts->path);
    free(verdicts->path);
    free(verdicts);
}
