#include "tool/cli/target.h"

#include "tool/base/clock.h"
#include "tool/base/memory.h"
#include "tool/base/stream.h"
#include "tool/base/terminal.h"
#include "tool/cli/library_path.h"
#include "tool/probe/ledger_find.h"
#include "tool/probe/process.h"
#include "tool/watch/holders.h"
#include "tool/watch/ledger_report.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_DESCENDANTS_NAMED = 8, MOST_DESCENDANTS = 4096, LONGEST_COMMAND = 200 };

/* With an `ancestor` of 0, all that we may read. */
static size_t find_watched_descendants(pid_t ancestor, pid_t *found, size_t most) {
    DIR *processes = opendir("/proc");
    if (!processes)
        return 0;
    size_t count = 0;
    for (const struct dirent *entry; count < most && (entry = readdir(processes));) {
        pid_t pid = 0;
        if (process_parse_id(entry->d_name, &pid) &&
            (!ancestor || process_descends_from(pid, ancestor)) &&
            process_has_mapped(pid, LEDGER_SUFFIX) && process_has_mapped(pid, LIBRARY_NAME))
            found[count++] = pid;
    }
    closedir(processes);
    return count;
}

/* The header, for munmap; or NULL. */
static struct ledger_header *map_to_write(int ledger) {
    struct ledger_header copy;
    char *path = memory_format("/proc/self/fd/%d", ledger);
    int writable = ledger_read_header(ledger, &copy) ? -1 : open(path, O_RDWR | O_CLOEXEC);
    free(path);
    if (writable < 0)
        return NULL;
    struct ledger_header *header =
        mmap(NULL, sizeof *header, PROT_READ | PROT_WRITE, MAP_SHARED, writable, 0);
    close(writable);
    return header == MAP_FAILED ? NULL : header;
}

/* Through the ledger, and not by a signal: that might run a handler of the descendant's own. */
static void ask_for_snapshot(pid_t pid) {
    const char *error = NULL;
    int ledger = ledger_find(pid, &error);
    if (ledger < 0)
        return;
    struct ledger_header *header = map_to_write(ledger);
    if (header) {
        header->control.snapshot.asked++;
        word_raise_and_wake(&header->control.doorbell);
        munmap(header, sizeof *header);
    }
    close(ledger);
}

void target_ask_for_holders(const struct target *target) {
    struct ledger_header *header = map_to_write(target->ledger);
    if (header) {
        holders_ask(&header->control, target->options.since_serial);
        munmap(header, sizeof *header);
    }
}

static void list_process(pid_t pid) {
    const char *error = NULL;
    struct ledger_header header;
    int ledger = ledger_find(pid, &error);
    if (ledger < 0)
        return;
    struct text command =
        ledger_read_bytes(ledger, ledger_read_header(ledger, &header) ? 0 : header.command);
    for (size_t i = 0; i + 1 < command.size; i++)
        if (!command.bytes[i])
            command.bytes[i] = ' ';
    printf("%8d  ", pid);
    terminal_print_clipped(stdout, command.size ? command.bytes : "", LONGEST_COMMAND);
    putchar('\n');
    free(command.bytes);
    close(ledger);
}

static bool choose_process(pid_t *pid) {
    static pid_t watched[MOST_DESCENDANTS];
    size_t count = find_watched_descendants(0, watched, MOST_DESCENDANTS);
    *pid = watched[0];
    if (!count)
        complain("none of your processes is watched: one shows here from its first GPU call on");
    if (count > 1)
        complain("%zu processes are watched; give the PID of one", count);
    for (size_t i = 0; count > 1 && i < count; i++)
        list_process(watched[i]);
    return count == 1;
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
    if (!operand && !choose_process(&target->pid))
        return false;
    if (operand && !process_parse_id(operand, &target->pid)) {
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
    return ledger_report(target->ledger, target->symbols, target->options,
                         suppressions ? suppressions : target->suppressions, error);
}
