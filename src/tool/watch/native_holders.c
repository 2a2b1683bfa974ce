#include "tool/watch/native_holders.h"

#include "shared/native_search.h"
#include "tool/base/clock.h"
#include "tool/base/memory.h"
#include "tool/watch/searcher.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LEAST_DESCRIPTORS = 32, MOST_FAILURES = 2 };

/* Reading gigabytes of debug information takes less. */
enum { PATIENCE_MS = 60000 };

static struct {
    struct program *program;
    pthread_mutex_t mutex; /* to start or end `child` */
    _Atomic pid_t child;
    int channel, failures;
} searcher = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* It gets no stream of the program's, which the program may be waiting to see closed. */
static pid_t spawn_child(int channel) {
    const struct program *program = searcher.program;
    char pid[16];
    snprintf(pid, sizeof pid, "%d", program->has_proc ? program->first.pid : 0);
    char *arguments[] = {"gpuleak", "watch", SEARCHER_ARGUMENT, pid, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel, SEARCHER_CHANNEL_FD);
    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDERR_FILENO);
    pid_t child = 0;
    int error = posix_spawn(&child, "/proc/self/exe", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error ? 0 : child;
}

static void start_child(void) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    pthread_mutex_lock(&searcher.mutex);
    pid_t child = spawn_child(ends[1]);
    searcher.child = child;
    pthread_mutex_unlock(&searcher.mutex);
    searcher.channel = ends[0];
    close(ends[1]);
    if (!child)
        close(ends[0]);
}

/* Under the mutex. */
static void end_child(void) {
    if (searcher.child && kill(searcher.child, SIGKILL) == 0)
        waitpid(searcher.child, NULL, 0);
    searcher.child = 0;
}

/* Returns whether the child is still of use. */
static bool ask_child(uint64_t question, struct text *answer) {
    struct pollfd channel = {.fd = searcher.channel, .events = POLLIN};
    size_t size = 0;
    if (!channel_send(channel.fd, &question, sizeof question) ||
        poll(&channel, 1, PATIENCE_MS) != 1 || !channel_receive(channel.fd, &size, sizeof size) ||
        size > answer->size)
        return false;
    answer->size = size;
    return channel_receive(channel.fd, answer->bytes, size);
}

static void answer_question(struct ledger_control *control) {
    enum { LARGEST_ANSWER = 8 << 20 };
    uint32_t offset = control->native_answer;
    struct text answer = {.size = control->native_answer_size};
    if (offset < sizeof(struct ledger_header) || answer.size > LARGEST_ANSWER ||
        answer.size < sizeof(struct native_answer))
        return;
    answer.bytes = memory_alloc(1, answer.size);
    if (!searcher.child && searcher.failures < MOST_FAILURES)
        start_child();
    if (searcher.child && !ask_child(control->native_question, &answer)) {
        memset(answer.bytes, 0, sizeof(struct native_answer));
        searcher.failures++;
        close(searcher.channel);
        pthread_mutex_lock(&searcher.mutex);
        end_child();
        pthread_mutex_unlock(&searcher.mutex);
    }
    (void)!pwrite(searcher.program->ledger, answer.bytes, answer.size, offset);
    free(answer.bytes);
}

static void *serve(void *unused) {
    struct ledger_control *control = searcher.program->control;
    while (!searcher.program->is_gone) {
        uint32_t asked = control->native_search.asked;
        if (asked != control->native_search.answered) {
            answer_question(control);
            word_store_and_wake(&control->native_search.answered, asked);
        }
        word_wait(&control->native_search.asked, asked, 60 * SECOND);
    }
    return unused;
}

void native_holders_start(struct program *program) {
    searcher.program = program;
    /* Under a low limit on open files, the report's own names matter more. */
    if (fcntl(NATIVE_MEMORY_FD, F_GETFD) < 0 || fcntl(NATIVE_MAPS_FD, F_GETFD) < 0 ||
        sysconf(_SC_OPEN_MAX) < LEAST_DESCRIPTORS) {
        searcher.failures = MOST_FAILURES;
        close(NATIVE_MEMORY_FD);
        close(NATIVE_MAPS_FD);
    }
    thread_start(serve, NULL);
}

/* The mutex stays locked, so that no other is started. */
void native_holders_stop(void) {
    pthread_mutex_lock(&searcher.mutex);
    end_child();
}
