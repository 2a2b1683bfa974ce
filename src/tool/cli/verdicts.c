#include "tool/cli/verdicts.h"

#include "shared/options.h"
#include "tool/base/clock.h"
#include "tool/base/memory.h"
#include "tool/base/stream.h"
#include "tool/probe/process.h"
#include "tool/watch/gate_file.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define REPORT_PATIENCE (120 * SECOND)
#define STRAGGLER_PATIENCE (5 * SECOND)
/* A program can die before its reporter has got as far as to attend. */
#define START_PATIENCE (2 * SECOND)
#define POLL_PERIOD (5 * MILLISECOND)

enum { MOST_FAILURES_SHOWN = 8 };

/* A file that no process of the run has a reason to touch. If it goes, verdicts may have gone too.
 */
#define CANARY "intact"

struct verdicts {
    char *outer_path, *path;
    DIR *folder;
};

enum progress { ANSWERED, RUNNING, REPORTING, UNATTENDED };

struct descendant {
    pid_t pid;
    enum progress progress;
    struct gate_answer answer;
};

/* A descendant may change its user, so anyone may write in the folder. Its name is known only to
 * this run, because the folder around it cannot be listed. */
static DIR *make_folder(struct verdicts *verdicts, const char *base) {
    verdicts->outer_path = memory_format("%s/gpuleak-run-XXXXXX", base);
    if (!mkdtemp(verdicts->outer_path))
        return NULL;
    verdicts->path = memory_format("%s/XXXXXX", verdicts->outer_path);
    DIR *folder = mkdtemp(verdicts->path) ? opendir(verdicts->path) : NULL;
    if (folder) {
        mknodat(dirfd(folder), CANARY, S_IFREG | 0600, 0);
        chmod(verdicts->outer_path, 0711);
        chmod(verdicts->path, 0733 | S_ISVTX);
    }
    return folder;
}

struct verdicts *verdicts_open(void) {
    /* TMPDIR comes last, because jobs empty theirs. */
    const char *bases[] = {"/dev/shm", "/tmp", getenv("TMPDIR")};
    unsetenv(OPTION_RUN_FOLDER);
    for (size_t i = 0; i < sizeof bases / sizeof *bases; i++) {
        if (!bases[i] || bases[i][0] != '/')
            continue;
        struct verdicts *verdicts = memory_alloc(1, sizeof *verdicts);
        if ((verdicts->folder = make_folder(verdicts, bases[i]))) {
            setenv(OPTION_RUN_FOLDER, verdicts->path, true);
            return verdicts;
        }
        int error = errno;
        verdicts_close(verdicts);
        errno = error;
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
    bool is_intact = faccessat(dirfd(verdicts->folder), CANARY, F_OK, 0) == 0;
    if (!is_intact)
        complain("the check failed: something removed the results in %s", verdicts->outer_path);
    return failures == 0 && is_intact;
}

void verdicts_close(struct verdicts *verdicts) {
    if (!verdicts)
        return;
    if (verdicts->folder) {
        rewinddir(verdicts->folder);
        for (const struct dirent *entry; (entry = readdir(verdicts->folder));)
            unlinkat(dirfd(verdicts->folder), entry->d_name, 0);
        closedir(verdicts->folder);
    }
    if (verdicts->path) {
        rmdir(verdicts->path);
        rmdir(verdicts->outer_path);
    }
    free(verdicts->outer_path);
    free(verdicts->path);
    free(verdicts);
}
