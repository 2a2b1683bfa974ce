#include "tool/cli/witness.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define WITNESS_NAME "signal-witness"

/* Under our own name it would be hit by `pkill gpuleak` too, and that signal would be lost. */
static void take_another_name(void) {
    prctl(PR_SET_NAME, WITNESS_NAME);
    char *start = program_invocation_name;
    char text[256];
    size_t size = 0;
    int arguments = open("/proc/self/cmdline", O_RDONLY);
    for (ssize_t got; (got = read(arguments, text, sizeof text)) > 0;)
        size += (size_t)got;
    close(arguments);
    /* Not so where an emulator, or the loader run by hand, has put words of its own first. */
    if (size > sizeof WITNESS_NAME && start + size <= environ[0])
        strncpy(start, WITNESS_NAME, size);
}

static _Noreturn void answer_questions(int socket) {
    take_another_name();
    for (unsigned char number; recv(socket, &number, 1, 0) == 1;) {
        sigset_t asked;
        sigemptyset(&asked);
        sigaddset(&asked, number);
        bool has_seen = sigtimedwait(&asked, NULL, &(struct timespec){0}) == number;
        send(socket, &has_seen, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

struct witness witness_start(void) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct witness){.socket = -1};
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        answer_questions(ends[1]);
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return (struct witness){.socket = -1};
    }
    return (struct witness){.pid = pid, .socket = ends[0]};
}

void witness_stop(struct witness *witness) {
    if (!witness->pid)
        return;
    if (waitpid(witness->pid, NULL, WNOHANG) == 0) {
        kill(witness->pid, SIGKILL);
        waitpid(witness->pid, NULL, 0);
    }
    close(witness->socket);
    *witness = (struct witness){.socket = -1};
}

bool witness_has_seen(const struct witness *witness, int number) {
    unsigned char question = (unsigned char)number;
    bool has_seen = false;
    if (!witness->pid)
        return false;
    /* The group may have been stopped, and only we continued. But this discards a pending stop. */
    if (!is_job_control_stop(number))
        kill(witness->pid, SIGCONT);
    return number != SIGCONT && send(witness->socket, &question, 1, MSG_NOSIGNAL) == 1 &&
           recv(witness->socket, &has_seen, 1, 0) == 1 && has_seen;
}
