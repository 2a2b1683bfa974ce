/* The installation, the environment and the folders that gpuleak needs. */
#include "tool/base/figures.h"
#include "tool/base/memory.h"
#include "tool/base/suggest.h"
#include "tool/check/suppressions.h"
#include "tool/cli/doctor.h"
#include "tool/cli/library_path.h"
#include "tool/probe/host.h"
#include "tool/watch/path_pattern.h"
#include "tool/watch/report_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { LEAST_LEDGER_ROOM = 4 << 20 };

static void check_library(void) {
    char *library = library_find();
    if (!library)
        doctor_say(HEALTH_PROBLEM, LIBRARY_NAME " is not beside this program, or under its prefix");
    else if (strpbrk(library, " :"))
        doctor_say(HEALTH_NOTE,
                   "LD_PRELOAD cannot hold a space or a colon, as in %s: use `gpuleak run`",
                   library);
    else
        doctor_say(HEALTH_OK, "gpuleak " GPULEAK_VERSION ", with %s", library);
    free(library);
}

static void on_bad_value(void *context, const struct option_spec *spec, const char *value,
                         const char *expected) {
    (void)context;
    doctor_say(HEALTH_PROBLEM, "%s=%s is ignored: expected %s", spec->variable, value, expected);
}

static void on_unknown_variable(const char *complaint, void *context) {
    (void)context;
    doctor_say(HEALTH_PROBLEM, "%s", complaint);
}

static void check_output(const char *variable, const char *pattern) {
    char *problem = NULL;
    char *path = path_expand(pattern, &(struct path_values){.host = "host", .number = 1}, &problem);
    int error = report_file_check(path);
    if (problem)
        doctor_say(HEALTH_NOTE, "%s=%s: %s", variable, pattern, problem);
    if (error)
        doctor_say(HEALTH_PROBLEM, "%s: cannot write %s: %s", variable, pattern, strerror(error));
    else
        doctor_say(HEALTH_OK, "%s sends a report to %s", variable, pattern);
    free(problem);
    free(path);
}

static void check_suppressions(const char *path) {
    struct suppressions *suppressions = suppressions_load(path);
    struct text_list problems = suppressions_problems(suppressions);
    for (size_t i = 0; i < problems.count; i++)
        doctor_say(HEALTH_PROBLEM, "%s", problems.items[i]);
    if (!problems.count)
        doctor_say(HEALTH_OK, "the suppressions in %s are sound", path);
    suppressions_free(suppressions);
}

static void check_options(struct options *options) {
    options_from(environ, options, on_bad_value, NULL);
    find_unknown_variables(on_unknown_variable, NULL);
    for (const struct option_spec *spec = option_specs; spec->variable; spec++) {
        const char *value = getenv(spec->variable);
        if (!value || !*value || !spec->argument || strcmp(spec->argument, "FILE") != 0)
            continue;
        if (value == options->suppressions)
            check_suppressions(value);
        else
            check_output(spec->variable, value);
    }
    if (options->quiet)
        doctor_say(HEALTH_NOTE, "GPULEAK_QUIET is set, so a clean run prints nothing");
}

/* Returns 0 or an errno. */
static int check_room(const char *folder, uint64_t *room) {
    struct statvfs space;
    if (access(folder, W_OK | X_OK) != 0 || statvfs(folder, &space) != 0)
        return errno;
    *room = (uint64_t)space.f_bavail * space.f_frsize;
    return *room < LEAST_LEDGER_ROOM ? ENOSPC : 0;
}

static void check_ledger_folder(const char *chosen) {
    const char *folders[] = {chosen, "/dev/shm", getenv("TMPDIR"), "/tmp"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        uint64_t room = 0;
        int error = folders[i] ? check_room(folders[i], &room) : ENOENT;
        if (!error) {
            doctor_say(HEALTH_OK, "ledgers go under %s, with %s free", folders[i],
                       format_bytes(room).text);
            return;
        }
        if (i == 0 && chosen && error == ENOENT)
            doctor_say(HEALTH_NOTE, "GPULEAK_LEDGER_DIR: %s is not there yet", chosen);
        else if (i == 0 && chosen)
            doctor_say(HEALTH_PROBLEM, "GPULEAK_LEDGER_DIR: cannot write in %s: %s", chosen,
                       strerror(error));
    }
    doctor_say(HEALTH_NOTE, "no folder has room for a ledger, so none will outlast its container: "
                            "set GPULEAK_LEDGER_DIR");
}

void doctor_check_setup(struct options *options) {
    check_library();
    check_options(options);
    check_ledger_folder(options->ledger_dir);
    if (!host_has_own_proc())
        doctor_say(HEALTH_NOTE, "/proc is not mounted for this namespace: host memory is unknown, "
                                "and `snapshot` and `top` cannot find a process");
}
