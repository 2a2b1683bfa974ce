#include "preload/process/launch.h"

#include "preload/base/clock.h"
#include "preload/base/fork_guard.h"
#include "preload/base/startup.h"
#include "preload/process/command.h"
#include "preload/process/raw_child.h"
#include "preload/process/streams.h"
#include "preload/store/intern.h"
#include "preload/store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { SPARE_DESCRIPTORS = 4 };

static struct utsname host;
static char name[sizeof host.nodename + 64];
static bool is_announced, has_told_of_refusal, has_nothing_to_report;
static char scratch[2 * PATH_MAX + 1]; /* not on the stack, which may be a small one */

static int create_in_users_folder(const char *folder) {
    if (startup_absolute(folder, scratch, sizeof scratch) != scratch)
        snprintf(scratch, sizeof scratch, "%s", folder);
    for (char *slash = scratch; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(scratch, 0777);
        *slash = '/';
    }
    if (mkdir(scratch, 0700) && errno != EEXIST)
        return errno;
    return ledger_create_in(scratch, name);
}

static int folder_error, file_error;

static int create_file(void) {
    const char *folder = startup_options()->ledger_dir;
    folder_error = folder ? create_in_users_folder(folder) : 0;
    file_error = folder && !folder_error ? 0 : ledger_create_in_private_folder(name);
    return 0;
}

static int close_some_and_create_file(void) {
    for (int i = 0; i < SPARE_DESCRIPTORS; i++)
        raw(SYS_close, i, 0, 0);
    return create_file();
}

static int create(void) {
    static _Alignas(16) char stack[CHILD_STACK_BYTES];
    create_file();
    /* At its limit on descriptors the program has none for us, but a child has a table of its own,
     * and the mapping is all that we keep. */
    if (file_error == EMFILE) {
        uint64_t mask = raw_signal_mask(UINT64_MAX);
        raw_child_run(close_some_and_create_file, stack);
        raw_signal_mask(mask);
    }
    if (folder_error)
        stderr_line("gpuleak: GPULEAK_LEDGER_DIR: cannot write in %s: %s; using the default",
                    startup_options()->ledger_dir, strerror(folder_error));
    int error = file_error ? ledger_create_in_memory(name) : 0;
    return error ? ledger_create_unshared() : 0;
}

/* So that `gpuleak run` knows to wait for an outcome, even if no reporter ever gives one. */
static void announce_to_run(void) {
    const char *folder = environment_value(startup_environment(), OPTION_RUN_FOLDER);
    is_announced = false;
    if (!folder || !*folder)
        return;
    snprintf(scratch, sizeof scratch, "%s/%s", folder, name);
    is_announced = mknod(scratch, S_IFREG | 0600, 0) == 0;
    /* A later reporter may be another user's. Only this run's processes can find the folder. */
    if (is_announced)
        chmod(scratch, 0666);
}

void launch_tell_run_of_refusal(const char *reason) {
    const char *path = environment_value(startup_environment(), OPTION_RUN_FOLDER);
    int folder = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0)
        return;
    int file = openat(folder, RUN_REFUSAL_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    has_told_of_refusal = file >= 0 || errno == EEXIST;
    if (file >= 0) {
        fchmod(file, 0644);
        (void)!write(file, reason, strlen(reason));
        close(file);
    }
    close(folder);
}

bool launch_is_judged_by_run(void) {
    const char *folder = environment_value(startup_environment(), OPTION_RUN_FOLDER);
    return (store_owner() == getpid() ? is_announced : has_told_of_refusal) && folder &&
           access(folder, F_OK) == 0;
}

void launch_without_report(void) {
    has_nothing_to_report = true;
}

static ledger_ref intern_command(void) {
    size_t size = 0;
    const char *words = startup_command(&size);
    if (!startup_options()->arguments) {
        size = command_without_arguments(words, size, scratch);
        words = scratch;
    }
    return intern(LEDGER_STRING, words, size, size);
}

bool launch_ledger(void) {
    uint64_t started_ns = clock_read_ns(CLOCK_REALTIME) - clock_exact();
    uname(&host);
    snprintf(name, sizeof name, "%s-%d-%" PRIu64 LEDGER_SUFFIX, host.nodename, getpid(),
             started_ns);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '_';
    announce_to_run();

    fork_guard_enter();
    int error = create();
    fork_guard_leave();
    if (error) {
        stderr_line("gpuleak: this process is not watched: there is no room for a ledger: %s",
                    strerror(error));
        return false;
    }
    ledger->pid = getpid();
    ledger->has_nothing_to_report = has_nothing_to_report;
    /* A worker of torch.multiprocessing sets its own rank. */
    options_rank(environ, &ledger->rank, &ledger->rank_count);
    if (ledger->rank < 0)
        options_rank(startup_environment(), &ledger->rank, &ledger->rank_count);
    for (int format = 0; format < OUTPUT_COUNT; format++)
        ledger->output_files[format] = stream_of_output(format);
    snprintf(ledger->host, sizeof ledger->host, "%s", host.nodename);
    ledger->started_ns = started_ns;
    ledger->min_leak = startup_options()->min_leak;
    ledger->origin_ns = clock_origin_ns();
    ledger->command = intern_command();
    const char *directory = startup_directory();
    ledger->directory = intern(LEDGER_STRING, directory, strlen(directory), strlen(directory));
    const char *mine = startup_options()->mine;
    ledger->mine = mine ? intern(LEDGER_STRING, mine, strlen(mine), strlen(mine)) : 0;
    ledger_seal();
    return true;
}
