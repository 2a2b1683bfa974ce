/* Tells a signal that was sent to our whole process group from one that was sent to us alone.
 *
 * The program shares our group, so it has had the first kind already, and passing that on would
 * interrupt its clean-up with a second Ctrl-C. The kernel does not say which kind a signal is. So
 * an idle process of the group keeps every signal pending, and is asked whether it has this one
 * too. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct witness {
    pid_t pid; /* 0 if it could not be started: then it has seen nothing */
    int socket;
};

static inline bool is_job_control_stop(int number) {
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* Call it with every signal blocked. */
struct witness witness_start(void);
void witness_stop(struct witness *witness);

/* Whether it has received this signal since it was last asked. Never so for SIGCONT. */
bool witness_has_seen(const struct witness *witness, int number);
