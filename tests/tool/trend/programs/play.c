/* Usage: play SCRIPT. Makes, uses and releases buffers as the script says, all at one line.
 * Each step is a letter, a thread, a slot and a number: see `take`. Threads take their turns. */
#include "opencl_setup.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { THREADS = 3, SLOTS = 1 << 16 };

struct step {
    int32_t letter, thread, slot, number;
};

static struct opencl cl;
static cl_mem *slots;
static FILE *script;
static struct step next;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn = PTHREAD_COND_INITIALIZER;

static void use(cl_mem buffer) {
    char byte = 0;
    CL_OK(clEnqueueReadBuffer(cl.queue, buffer, CL_FALSE, 0, 1, &byte, 0, NULL, NULL));
    CL_OK(clFinish(cl.queue));
}

static void take(struct step step) {
    cl_mem *slot = &slots[step.slot];
    switch (step.letter) {
    case 'm':
        *slot = clCreateBuffer(cl.context, 0, (size_t)step.number, NULL, NULL); /* @make */
        REQUIRE(*slot);
        break;
    case 'u':
        use(*slot);
        break;
    case 'r':
        CL_OK(clReleaseMemObject(*slot));
        break;
    case 'w':
        for (int i = 0; i < step.number; i++)
            CL_OK(clReleaseMemObject(clCreateBuffer(cl.context, 0, 1, NULL, NULL)));
        break;
    case 's':
        usleep((useconds_t)step.number);
        break;
    default:
        puts("paused");
        fflush(stdout);
        while (getchar() == EOF && !feof(stdin))
            clearerr(stdin);
    }
}

static void read_step(void) {
    if (fread(&next, sizeof next, 1, script) != 1)
        next.letter = 0;
}

static void *play(void *thread) {
    pthread_mutex_lock(&lock);
    while (next.letter) {
        if (next.thread != (intptr_t)thread) {
            pthread_cond_broadcast(&turn);
            pthread_cond_wait(&turn, &lock);
            continue;
        }
        take(next);
        read_step();
    }
    pthread_cond_broadcast(&turn);
    pthread_mutex_unlock(&lock);
    return NULL;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    script = fopen(argv[1], "rb");
    slots = calloc(SLOTS, sizeof(cl_mem));
    REQUIRE(script && slots);
    cl = opencl_open();
    read_step();
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, play, (void *)i) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    opencl_close(cl);
    return 0;
}
