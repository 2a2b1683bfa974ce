#include "tool/cli/outcomes.h"

#include "shared/options.h"
#include "tool/base/clock.h"
#include "tool/base/memory.h"
#include "tool/base/stream.h"
#include "tool/probe/process.h"
#include "tool/watch/gate_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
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

struct outcomes {
    char *outer_path, *path;
    char *enclosing; /* the folder of a `gpuleak run` that this one runs under, or NULL */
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
static DIR *make_folder(struct outcomes *outcomes, const char *base,
                        const struct options *options) {
    outcomes->outer_path = memory_format("%s/gpuleak-run-XXXXXX", base);
    if (!mkdtemp(outcomes->outer_path))
        return NULL;
    outcomes->path = memory_format("%s/XXXXXX", outcomes->outer_path);
    DIR *folder = mkdtemp(outcomes->path) ? opendir(outcomes->path) : NULL;
    if (folder) {
        gate_write_check(dirfd(folder), options);
        chmod(outcomes->outer_path, 0711);
        chmod(outcomes->path, 0733 | S_ISVTX);
    }
    return folder;
}

struct outcomes *outcomes_open(const struct options *options) {
    /* TMPDIR comes last, because jobs empty theirs. */
    const char *bases[] = {"/dev/shm", "/tmp", getenv("TMPDIR")};
    const char *enclosing = getenv(OPTION_RUN_FOLDER);
    for (size_t i = 0; i < sizeof bases / sizeof *bases; i++) {
        if (!bases[i] || bases[i][0] != '/')
            continue;
        struct outcomes *outcomes = memory_alloc(1, sizeof *outcomes);
        if ((outcomes->folder = make_folder(outcomes, bases[i], options))) {
            outcomes->enclosing = enclosing && *enclosing ? memory_copy(enclosing) : NULL;
            setenv(OPTION_RUN_FOLDER, outcomes->path, true);
            return outcomes;
        }
        int error = errno;
        outcomes_close(outcomes);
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

static bool next_descendant(struct outcomes *outcomes, struct descendant *descendant) {
    const struct dirent *entry = NULL;
    while ((entry = readdir(outcomes->folder)) && !pid_in_name(entry->d_name))
        continue;
    if (!entry)
        return false;
    descendant->pid = pid_in_name(entry->d_name);
    struct gate_answer *answer = &descendant->answer;
    gate_read(dirfd(outcomes->folder), entry->d_name, answer);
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
static int64_t patience_now(struct outcomes *outcomes, bool await_stragglers) {
    int64_t for_running = await_stragglers ? STRAGGLER_PATIENCE : 0;
    int64_t patience = has_children_left() ? for_running : 0;
    const int64_t by_progress[] = {[ANSWERED] = 0,
                                   [RUNNING] = for_running,
                                   [REPORTING] = REPORT_PATIENCE,
                                   [UNATTENDED] = START_PATIENCE};
    rewinddir(outcomes->folder);
    for (struct descendant descendant; next_descendant(outcomes, &descendant);)
        if (by_progress[descendant.progress] > patience)
            patience = by_progress[descendant.progress];
    return patience;
}

void outcomes_await(struct outcomes *outcomes, bool await_stragglers) {
    sigset_t interrupts;
    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGINT);
    sigaddset(&interrupts, SIGTERM);
    const struct timespec period = timespec_of(POLL_PERIOD);
    int64_t started = now_ns();
    int64_t deadline = INT64_MAX;
    while (outcomes && now_ns() < deadline &&
           now_ns() - started < patience_now(outcomes, await_stragglers)) {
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
    return descendant->answer.outcome.passed ? NULL : descendant->answer.outcome.reason;
}

/* Returns whether any process was refused a GPU, and says why. */
static bool complain_of_refusal(const struct outcomes *outcomes) {
    char reason[GATE_MAX_REASON] = "";
    int file = openat(dirfd(outcomes->folder), RUN_REFUSAL_FILE,
                      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return false;
    (void)!read(file, reason, sizeof reason - 1);
    close(file);
    complain("the check failed: nothing could be checked, because %s", reason);
    return true;
}

void outcomes_name_files(struct outcomes *outcomes) {
    if (!outcomes)
        return;
    rewinddir(outcomes->folder);
    for (struct descendant descendant; next_descendant(outcomes, &descendant);)
        if (descendant.progress == ANSWERED && *descendant.answer.outcome.report_path)
            complain("process %d had no standard error, so its report is in %s", descendant.pid,
                     descendant.answer.outcome.report_path);
}

bool outcomes_judge(struct outcomes *outcomes) {
    if (!outcomes)
        return true;
    size_t failures = 0;
    bool has_made_objects = false;
    rewinddir(outcomes->folder);
    for (struct descendant descendant; next_descendant(outcomes, &descendant);) {
        const char *reason = why_it_fails(&descendant);
        has_made_objects |= descendant.answer.outcome.has_made_objects;
        if (reason && ++failures <= MOST_FAILURES_SHOWN)
            complain("the check failed for process %d: %s", descendant.pid, reason);
    }
    if (failures > MOST_FAILURES_SHOWN)
        complain("the check failed for %zu processes in all", failures);
    bool is_intact = faccessat(dirfd(outcomes->folder), GATE_CHECK_FILE, F_OK, 0) == 0;
    if (!is_intact)
        complain("the check failed: something removed the results in %s", outcomes->outer_path);
    return failures == 0 && is_intact && (has_made_objects || !complain_of_refusal(outcomes));
}

void outcomes_close(struct outcomes *outcomes) {
    if (!outcomes)
        return;
    if (outcomes->folder) {
        int enclosing =
            outcomes->enclosing ? open(outcomes->enclosing, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
        rewinddir(outcomes->folder);
        /* Our descendants are the enclosing run's too. */
        for (const struct dirent *entry; (entry = readdir(outcomes->folder));) {
            linkat(dirfd(outcomes->folder), entry->d_name, enclosing, entry->d_name, 0);
            unlinkat(dirfd(outcomes->folder), entry->d_name, 0);
        }
        close(enclosing);
        closedir(outcomes->folder);
    }
    if (outcomes->path) {
        rmdir(outcomes->path);
        rmdir(outcomes->outer_path);
    }
    free(outcomes->enclosing);
    free(outcomes->outer_path);
    free(outcomes->path);
    free(outcomes);
}
