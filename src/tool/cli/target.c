#include "tool/cli/target.h"

#include "tool/base/clock.h"
#include "tool/base/memory.h"
#include "tool/base/stream.h"
#include "tool/cli/library_path.h"
#include "tool/probe/ledger_find.h"
#include "tool/probe/process.h"
#include "tool/watch/ledger_report.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_DESCENDANTS_NAMED = 8, MOST_DESCENDANTS = 4096 };

static size_t find_watched_descendants(pid_t ancestor, pid_t *found, size_t most) {
    DIR *processes = opendir("/proc");
    if (!processes)
        return 0;
    size_t count = 0;
    for (const struct dirent *entry; count < most && (entry = readdir(processes));) {
        pid_t pid = 0;
        if (process_parse_id(entry->d_name, &pid) && process_descends_from(pid, ancestor) &&
            process_has_mapped(pid, LEDGER_SUFFIX) && process_has_mapped(pid, LIBRARY_NAME))
            found[count++] = pid;
    }
    closedir(processes);
    return count;
}

/* Through the ledger, and not by a signal: that might run a handler of the descendant's own. */
static void ask_for_snapshot(pid_t pid) {
    const char *error = NULL;
    struct ledger_header copy;
    int ledger = ledger_find(pid, &error);
    if (ledger < 0)
        return;
    char *path = memory_format("/proc/self/fd/%d", ledger);
    int writable = ledger_read_header(ledger, &copy) ? -1 : open(path, O_RDWR | O_CLOEXEC);
    struct ledger_header *header =
        mmap(NULL, sizeof *header, PROT_READ | PROT_WRITE, MAP_SHARED, writable, 0);
    if (header != MAP_FAILED) {
        header->control.snapshot.asked++;
        word_raise_and_wake(&header->control.doorbell);
        munmap(header, sizeof *header);
    }
    close(writable);
    close(ledger);
    free(path);
}

void target_snapshot_descendants(pid_t ancestor, pid_t skipped) {
    static pid_t descendants[MOST_DESCENDANTS];
    size_t count = find_watched_descendants(ancestor, descendants, MOST_DESCENDANTS);
    for (size_t i = 0; i < count; i++)
        if (descendants[i] != skipped)
            ask_for_snapshot(descendants[i]);
}

static const char *ask_for_a_choice(const pid_t *pids, size_t count) {
    static char text[128 + MOST_DESCENDANTS_NAMED * sizeof " 2147483647"];
    int length = sprintf(text, "it uses no GPU itself; name one of its descendants, such as");
    for (size_t i = 0; i < count; i++)
        length += sprintf(text + length, " %d", pids[i]);
    return text;
}

int target_find_ledger(pid_t *pid, const char **error) {
    int ledger = ledger_find(*pid, error);
    if (ledger >= 0 || errno != ENOENT)
        return ledger;
    pid_t descendants[MOST_DESCENDANTS_NAMED];
    size_t count = find_watched_descendants(*pid, descendants, MOST_DESCENDANTS_NAMED);
    if (count == 1) {
        *pid = descendants[0];
        return ledger_find(*pid, error);
    }
    if (count)
        *error = ask_for_a_choice(descendants, count);
    errno = ENOENT;
    return -1;
}

/* The path is as the process sees it, which may be inside a container. */
static struct suppressions *load_own_suppressions(const struct target *target) {
    struct ledger_header header;
    char *name = process_variable(target->pid, "GPULEAK_SUPPRESSIONS");
    struct suppressions *suppressions = NULL;
    if (name && !ledger_read_header(target->ledger, &header)) {
        char *directory = ledger_read_string(target->ledger, *name == '/' ? 0 : header.directory);
        char *path = memory_format("/proc/%d/root%s/%s", target->pid, directory, name);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
            suppressions = suppressions_load(path);
        free(path);
        free(directory);
    }
    free(name);
    return suppressions;
}

bool target_open(struct target *target, const struct invocation *invocation, bool use_debuginfod) {
    const char *operand = invocation->operands[0];
    const char *error = NULL;
    *target = (struct target){0};
    if (!process_parse_id(operand, &target->pid)) {
        usage_error(invocation->command, "%s is not a process id", operand);
        return false;
    }
    target->ledger = target_find_ledger(&target->pid, &error);
    if (target->ledger < 0) {
        complain("process %d: %s", target->pid, error);
        return false;
    }
    target->symbols = symbols_new(target->pid, use_debuginfod);
    target->suppressions = load_own_suppressions(target);
    return true;
}

void target_close(struct target *target) {
    suppressions_free(target->suppressions);
    symbols_free(target->symbols);
    close(target->ledger);
}

struct report *target_report(const struct target *target, const struct suppressions *suppressions,
                             const char **error) {
    return ledger_report(target->ledger, target->symbols,
                         suppressions ? suppressions : target->suppressions, error);
}
