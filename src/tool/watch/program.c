#include "tool/watch/program.h"

#include "shared/ledger_file.h"
#include "tool/base/clock.h"
#include "tool/base/memory.h"
#include "tool/load/reader.h"
#include "tool/probe/host.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEARTBEAT_PERIOD (100 * MILLISECOND)

static bool await_end_of_process(int pid) {
    struct pollfd process = {.fd = host_open_process(pid), .events = POLLIN};
    return process.fd >= 0 && TEMP_FAILURE_RETRY(poll(&process, 1, -1)) == 1;
}

/* Only makes the news prompt: without this thread, program_is_gone finds out by itself. */
static void *await_death(void *argument) {
    struct program *program = argument;
    if (program->first.unlocked ? await_end_of_process(program->first.pid)
                                : TEMP_FAILURE_RETRY(flock(program->ledger, LOCK_SH)) == 0) {
        program->is_gone = true;
        word_raise_and_wake(&program->control->doorbell);
    }
    return NULL;
}

static void *keep_heartbeat(void *argument) {
    struct program *program = argument;
    struct ledger_control *control = program->control;
    for (;;) {
        bool is_on_time = now_ns() < program->heartbeat_deadline;
        if (is_on_time && (request_is_open(&control->exit) || request_is_open(&control->snapshot) ||
                           request_is_open(&control->check.request) ||
                           request_is_open(&control->allocation_failure)))
            control->heartbeat++;
        /* Behind a slow reader such as a pager, the program ends and we go on writing. Silence
         * would only make it start another reporter, to be stuck in the same way. */
        if (!is_on_time && program->is_judged && request_is_open(&control->exit))
            word_store_and_wake(&control->exit.answered, control->exit.asked);
        sleep_ns(HEARTBEAT_PERIOD);
    }
    return NULL;
}

static void *answer_growth_requests(void *argument) {
    struct program *program = argument;
    struct ledger_control *control = program->control;
    while (!program->is_gone) {
        uint32_t asked = control->growth.asked;
        if (asked != control->growth.answered) {
            struct stat status;
            size_t wanted = control->wanted_size;
            bool has_grown = fstat(program->ledger, &status) == 0 &&
                             ((size_t)status.st_size >= wanted ||
                              ledger_extend(program->ledger, (size_t)status.st_size, wanted) == 0);
            control->granted_size = has_grown ? wanted : 0;
            word_store_and_wake(&control->growth.answered, asked);
        }
        word_wait(&control->growth.asked, asked, 60 * SECOND);
    }
    return NULL;
}

const char *program_attach(struct program *program, int ledger) {
    const char *error = ledger_read_header(ledger, &program->first);
    if (error)
        return error;
    struct ledger_header *header =
        mmap(NULL, sizeof *header, PROT_READ | PROT_WRITE, MAP_SHARED, ledger, 0);
    if (header == MAP_FAILED)
        return strerror(errno);
    program->ledger = ledger;
    program->header = header;
    program->control = &header->control;
    program->area = (void *)header->reporter_area;
    program->first.host[sizeof program->first.host - 1] = '\0';
    program->directory = ledger_read_string(ledger, program->first.directory);
    program->has_proc = host_has_own_proc();
    thread_start(keep_heartbeat, program);
    thread_start(await_death, program);
    thread_start(answer_growth_requests, program);
    return NULL;
}

bool program_is_gone(struct program *program) {
    if (!program->is_gone && !ledger_is_live(program->ledger, &program->first))
        program->is_gone = true;
    return program->is_gone;
}

char *program_path(const struct program *program, const char *path) {
    if (*path == '/' || !*program->directory)
        return memory_copy(path);
    return memory_format("%s/%s", program->directory, path);
}

uint64_t program_time(const struct program *program) {
    return (uint64_t)now_ns() - program->first.origin_ns;
}

void program_may_wait(struct program *program, int64_t duration) {
    program->heartbeat_deadline = now_ns() + duration;
}
