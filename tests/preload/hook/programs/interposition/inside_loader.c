/* One thread allocates from inside dl_iterate_phdr, under the loader's lock, while a second
 * closes libraries and a third forks. It leaks one byte. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "opencl_setup.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_bool is_done;

static int visit(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)info, (void)size, (void)unused;
    sched_yield();
    return clCreateBuffer(NULL, 0, 0, NULL, NULL) != NULL;
}

static void *close_libraries(void *unused) {
    while (!is_done)
        dlclose(dlopen("libc.so.6", RTLD_NOW));
    return unused;
}

static void *fork_children(void *unused) {
    while (!is_done) {
        if (fork() == 0)
            _exit(0);
        wait(NULL);
    }
    return unused;
}

int main(void) {
    pthread_t closer, forker;
    REQUIRE(clCreateBuffer(NULL, 0, 1, NULL, NULL));
    REQUIRE(pthread_create(&closer, NULL, close_libraries, NULL) == 0);
    REQUIRE(pthread_create(&forker, NULL, fork_children, NULL) == 0);
    for (int i = 0; i < 300; i++)
        dl_iterate_phdr(visit, NULL);
    is_done = true;
    return pthread_join(closer, NULL) || pthread_join(forker, NULL);
}
