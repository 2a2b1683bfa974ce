#include "preload/process/launch.h"

#include "preload/base/fork_guard.h"
#include "preload/base/stderr.h"
#include "preload/record/state.h"
#include "preload/store/intern.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

static char directory[PATH_MAX];
static bool is_announced;
static char scratch[2 * PATH_MAX]; /* not on the stack, which may be a small one */

void launch_note_start(void) {
    if (!getcwd(directory, sizeof directory))
        directory[0] = '\0';
}

const char *launch_absolute(const char *path, char *buffer, size_t size) {
    if (path[0] == '/' || !directory[0])
        return path;
    int length = snprintf(buffer, size, "%s/%s", directory, path);
    return length > 0 && (size_t)length < size ? buffer : path;
}

static int create_in_users_folder(const char *folder, const char *name) {
    if (launch_absolute(folder, scratch, sizeof scratch) != scratch)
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

static int create(const char *folder, const char *name) {
    int error = folder ? create_in_users_folder(folder, name) : ENOENT;
    if (folder && error)
        stderr_line("gpuleak: GPULEAK_LEDGER_DIR: cannot write in %s: %s; using the default",
                    folder, strerror(error));
    if (error)
        error = ledger_create_in_private_folder(name);
    if (error)
        error = ledger_create_in_memory(name);
    return error ? ledger_create_unshared() : 0;
}

/* So that `gpuleak run` knows to wait for a verdict, even if no reporter ever gives one. */
static void announce_to_run(const char *name) {
    const char *folder = getenv(OPTION_RUN_FOLDER);
    is_announced = false;
    if (!folder || !*folder)
        return;
    snprintf(scratch, sizeof scratch, "%s/%s", folder, name);
    is_announced = mknod(scratch, S_IFREG | 0600, 0) == 0;
}

bool launch_is_judged_by_run(void) {
    const char *folder = getenv(OPTION_RUN_FOLDER);
    return is_announced && folder && access(folder, F_OK) == 0;
}

static ledger_ref intern_command(void) {
    int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, scratch, sizeof scratch - 1);
    if (fd >= 0)
        close(fd);
    if (length <= 0)
        length = snprintf(scratch, PATH_MAX, "%.4000s", program_invocation_name);
    if (length <= 0 || scratch[length - 1])
        scratch[length++] = '\0';
    return intern(LEDGER_STRING, scratch, (size_t)length, (size_t)length);
}

bool launch_ledger(const struct options *options) {
    static struct utsname system;
    static char name[sizeof system.nodename + 64];
    uint64_t started_ns = clock_read_ns(CLOCK_REALTIME) - clock_exact();
    uname(&system);
    snprintf(name, sizeof name, "%s-%d-%" PRIu64 LEDGER_SUFFIX, system.nodename, getpid(),
             started_ns);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '_';
    announce_to_run(name);

    fork_guard_enter();
    int error = create(options->ledger_dir, name);
    fork_guard_leave();
    if (error) {
        stderr_line("gpuleak: this process is not watched: there is no room for a ledger: %s",
                    strerror(error));
        return false;
    }
    ledger->pid = getpid();
    options_rank(&ledger->rank, &ledger->rank_count);
    snprintf(ledger->host, sizeof ledger->host, "%s", system.nodename);
    ledger->started_ns = started_ns;
    ledger->origin_ns = clock_origin_ns();
    ledger->command = intern_command();
    ledger->directory = intern(LEDGER_STRING, directory, strlen(directory), strlen(directory));
    ledger_seal();
    return true;
}
