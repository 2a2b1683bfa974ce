#include "tool/cli/child.h"

#include "tool/base/stream.h"
#include "tool/cli/target.h"
#include "tool/cli/witness.h"
#include "tool/probe/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* What we inherited, and the program must. */
struct inheritance {
    sigset_t mask;
    struct sigaction on_child;
    pid_t parent;
};

struct relay {
    pid_t child;
    struct witness witness;
    bool was_asked_to_stop;
    int snapshot_signal;
};

/* The program waits at this pipe until the witness is there, or a signal to the group in between
 * would reach it twice. If the witness came first, such a signal would be lost. */
struct barrier {
    int ends[2];
};

static struct barrier barrier_new(void) {
    struct barrier barrier;
    return pipe2(barrier.ends, O_CLOEXEC) == 0 ? barrier : (struct barrier){{-1, -1}};
}

static void barrier_wait(struct barrier barrier) {
    char byte = 0;
    (void)!read(barrier.ends[0], &byte, 1);
}

static void barrier_lift(struct barrier barrier) {
    (void)!write(barrier.ends[1], "", 1);
    close(barrier.ends[0]);
    close(barrier.ends[1]);
}

static _Noreturn void become_program(char *const *words, const struct inheritance *inheritance,
                                     struct barrier barrier) {
    /* SIGKILL is the one signal that we cannot pass on. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != inheritance->parent)
        raise(SIGKILL);
    barrier_wait(barrier);
    sigaction(SIGCHLD, &inheritance->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
    execvp(words[0], words);
    int error = errno;
    complain("cannot run %s: %s", words[0], strerror(error));
    _exit(error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

/* So that the other end of a pipe notices when the program closes its own. Where we were started
 * without a stream, its number may be that of a file of ours, which is close-on-exec. */
static void let_go_of_streams(void) {
    for (int descriptor = STDIN_FILENO; descriptor <= STDOUT_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) == 0)
            close(descriptor);
}

/* Does to us what the signal does by default. Returns if that was to stop, and we were continued.
 */
static void take_default_action(int number) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

static void pass_on(struct relay *relay, const siginfo_t *signal) {
    int number = signal->si_signo;
    if (is_job_control_stop(number) || number == SIGCONT)
        relay->was_asked_to_stop = number != SIGCONT;
    bool is_delivered =
        witness_has_seen(&relay->witness, number) && getpgid(relay->child) == getpgrp();
    bool is_from_program = signal->si_code <= SI_USER && signal->si_pid == relay->child;
    if (is_delivered || is_from_program)
        return;
    /* A program that is not preloaded, or not yet, would die of it. */
    if (number == relay->snapshot_signal) {
        target_snapshot_descendants(getpid(), relay->child);
        if (!process_expects_signal(relay->child, number))
            return;
    }
    if (signal->si_code == SI_QUEUE)
        sigqueue(relay->child, number, signal->si_value);
    else
        kill(relay->child, number);
}

/* Also reaps the orphans that come to a subreaper, or to PID 1. Returns whether the program ended.
 */
static bool reap(const struct relay *relay, int *wait_status) {
    for (pid_t pid; (pid = waitpid(-1, wait_status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid != relay->child)
            continue;
        if (!WIFSTOPPED(*wait_status))
            return true;
        /* Not for a SIGSTOP aimed at the program alone: whoever sent it will not continue us. */
        if (relay->was_asked_to_stop || is_job_control_stop(WSTOPSIG(*wait_status)))
            take_default_action(WSTOPSIG(*wait_status));
    }
    return false;
}

int child_run(char *const *words, int snapshot_signal) {
    sigset_t all;
    sigfillset(&all);
    struct inheritance inheritance = {.parent = getpid()};
    sigprocmask(SIG_BLOCK, &all, &inheritance.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance.on_child);

    struct barrier barrier = barrier_new();
    struct relay relay = {.child = fork(), .snapshot_signal = snapshot_signal};
    if (relay.child == 0)
        become_program(words, &inheritance, barrier);
    if (relay.child < 0) {
        complain("cannot run %s: %s", words[0], strerror(errno));
        return W_EXITCODE(STATUS_CANNOT_RUN, 0);
    }
    let_go_of_streams();
    relay.witness = witness_start();
    barrier_lift(barrier);

    int wait_status = 0;
    for (bool has_ended = false; !has_ended;) {
        siginfo_t signal;
        int number = sigwaitinfo(&all, &signal);
        if (number == SIGCHLD)
            has_ended = reap(&relay, &wait_status);
        else if (number > 0)
            pass_on(&relay, &signal);
    }
    witness_stop(&relay.witness);
    return wait_status;
}

int child_imitate(int wait_status) {
    if (WIFEXITED(wait_status))
        return WEXITSTATUS(wait_status);
    /* A core file of ours would replace the program's. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    prctl(PR_SET_DUMPABLE, 0);
    take_default_action(WTERMSIG(wait_status));
    return 128 + WTERMSIG(wait_status); /* PID 1 cannot kill itself */
}
