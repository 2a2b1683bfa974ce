/* A preload under which a parent is slow to come back from fork, as on a busy machine. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>

pid_t fork(void) {
    pid_t pid = ((pid_t(*)(void))dlsym(RTLD_NEXT, "fork"))();
    if (pid > 0)
        usleep(200000);
    return pid;
}
