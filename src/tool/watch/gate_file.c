#include "tool/watch/gate_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct stored_check {
    int exit_code;
    enum fail_on fail_on;
    uint64_t max_peak;
};

static int open_in_folder(const char *name, int flags) {
    const char *folder = getenv(OPTION_RUN_FOLDER);
    char path[PATH_MAX];
    if (!folder || !*folder ||
        snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
        return -1;
    return open(path, flags | O_NOFOLLOW | O_CLOEXEC);
}

int gate_attend(const char *ledger_name) {
    int file = open_in_folder(basename(ledger_name), O_RDWR);
    /* Shared, since a reporter and its successor overlap. Unlike flock, it names its holder. */
    if (file >= 0)
        fcntl(file, F_SETLK, &(struct flock){.l_type = F_RDLCK});
    return file;
}

void gate_publish(int file, const struct gate_outcome *outcome) {
    if (file < 0)
        return;
    (void)!write(file, outcome, sizeof *outcome);
    close(file);
}

void gate_write_check(int folder, const struct options *options) {
    struct stored_check check = {options->exit_code, options->fail_on, options->max_peak};
    int file = openat(folder, GATE_CHECK_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    fchmod(file, 0644);
    (void)!write(file, &check, sizeof check);
    close(file);
}

static struct stored_check read_check(void) {
    struct stored_check check = {0};
    int file = open_in_folder(GATE_CHECK_FILE, O_RDONLY);
    bool is_whole = read(file, &check, sizeof check) == sizeof check;
    close(file);
    return is_whole && check.fail_on < FAIL_ON_COUNT ? check : (struct stored_check){0};
}

struct options gate_check_of_run(struct options own) {
    struct stored_check check = read_check();
    if (check.exit_code) {
        own.fail_on = check.fail_on;
        own.max_peak = check.max_peak;
    }
    return own;
}

bool gate_is_in_force(void) {
    return read_check().exit_code;
}

void gate_read(int folder, const char *ledger_name, struct gate_answer *answer) {
    *answer = (struct gate_answer){0};
    int file = openat(folder, ledger_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return;
    /* The lock first: a reporter writes before it lets go. */
    struct flock lock = {.l_type = F_WRLCK};
    if (fcntl(file, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
        answer->reporter = lock.l_pid;
    struct gate_outcome *outcome = &answer->outcome;
    answer->answered = read(file, outcome, sizeof *outcome) == sizeof *outcome;
    outcome->reason[sizeof outcome->reason - 1] = '\0';
    outcome->report_path[sizeof outcome->report_path - 1] = '\0';
    close(file);
}
