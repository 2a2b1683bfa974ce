#include "preload/process/reporter.h"

#include "preload/process/spawn.h"
#include "preload/process/streams.h"
#include "preload/store/requests.h"
#include "preload/store/store.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static struct lock lock;
static int spawn_error; /* of the last attempt that could be made */
static struct file_identity held_stderr;
static bool holds_pipe;

static int replace_reporter(void) {
    int fd = ledger_take_descriptor();
    if (fd < 0 && !ledger_path()[0])
        return EBADF;
    struct file_identity file = stream_now(STDERR_FILENO);
    ledger->control.lacks_stderr = stderr_leads_nowhere();
    int error = spawn_reporter(fd, is_a_file(file));
    if (error)
        return error;
    struct stat status;
    held_stderr = file;
    holds_pipe = fstat(STDERR_FILENO, &status) == 0 &&
                 (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
    requests_reset(true);
    return 0;
}

void reporter_start(void) {
    lock_reset(&lock);
    requests_reset(false);
    spawn_error = replace_reporter();
}

static bool stderr_has_moved(void) {
    struct file_identity file = stream_now(STDERR_FILENO);
    return !spawn_error && is_a_file(file) && !is_same_file(file, held_stderr);
}

void reporter_follow_stderr(void) {
    lock_take(&lock);
    if (stderr_has_moved() &&
        (!is_a_file(held_stderr) || stream_is_given_up(held_stderr, holds_pipe)))
        replace_reporter();
    lock_drop(&lock);
}

void reporter_revive(void) {
    lock_take(&lock);
    if (!spawn_error && requests_reporter_is_dead())
        replace_reporter();
    lock_drop(&lock);
}

int reporter_finish(void) {
    if (spawn_error)
        return spawn_error;
    /* exit may have been called from a signal handler that interrupted the holder of the lock. */
    bool locks = !inside_recorder;
    if (locks)
        lock_take(&lock);
    if (stderr_has_moved())
        replace_reporter();
    bool is_answered = request_exit_report() || (replace_reporter() == 0 && request_exit_report());
    if (locks)
        lock_drop(&lock);
    return is_answered ? 0 : ETIMEDOUT;
}
