/* Prints its pid, and then the number of each signal that it gets, until SIGUSR2. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGTSTP);
    sigdelset(&signals, SIGCONT);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    setlinebuf(stdout);
    printf("%d\n", getpid());
    for (int number = 0; sigwait(&signals, &number) == 0 && number != SIGUSR2;)
        printf("%d\n", number);
    return 0;
}
