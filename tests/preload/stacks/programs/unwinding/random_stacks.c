/* Allocates from seeded random stacks of awkward shapes. For each allocation it prints the return
 * addresses that libgcc's unwinder finds, as "module+offset" words.
 * Usage: random_stacks SEED PLUGIN PLUGIN */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "opencl_setup.h"

#include <alloca.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#define FRAME __attribute__((noinline)) static void
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

enum { THREADS = 3, WALKS = 1500, MAX_FRAMES = 128, COROUTINE_STACK = 1 << 17 };

static __thread unsigned long long path; /* the choices that are left, four bits each */
static __thread ucontext_t home, coroutine;
static __thread int is_in_coroutine, is_in_handler;
static char **plugins;
static pthread_mutex_t plugin_lock = PTHREAD_MUTEX_INITIALIZER;
static __thread int has_plugin;

static void descend(void);

FRAME allocate(void) {
    void *frames[MAX_FRAMES];
    int count = backtrace(frames, MAX_FRAMES);
    CL_OK(clReleaseMemObject(clCreateBuffer(NULL, 0, 1, NULL, NULL)));
    char line[MAX_FRAMES * 48] = "";
    for (int i = 1, length = 0; i < count; i++) {
        Dl_info info;
        struct link_map *module = NULL;
        if (dladdr1(frames[i], &info, (void **)&module, RTLD_DL_LINKMAP))
            length += sprintf(line + length, "%s+%lu ", basename(info.dli_fname),
                              (unsigned long)frames[i] - module->l_addr);
    }
    puts(line);
}

/* These two have frames of one size, so only the return addresses tell their stacks apart. */
FRAME left(void) {
    descend();
    NO_TAIL_CALL();
}

FRAME right(void) {
    NO_TAIL_CALL();
    descend();
    NO_TAIL_CALL();
}

/* Two of these in a row can reach one stack pointer by different sizes. */
FRAME variable(size_t size) {
    volatile char *room = alloca(size);
    room[0] = 0;
    descend();
    NO_TAIL_CALL();
}

FRAME realigned(size_t size) {
    _Alignas(64) volatile char aligned[64];
    volatile char *room = alloca(size);
    aligned[0] = room[0] = 0;
    descend();
    room[0] = aligned[0];
}

FRAME on_coroutine(void) {
    if (is_in_coroutine++ == 0) {
        char *stack = malloc(COROUTINE_STACK);
        REQUIRE(stack && getcontext(&coroutine) == 0);
        coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = COROUTINE_STACK};
        coroutine.uc_link = &home;
        makecontext(&coroutine, left, 0);
        REQUIRE(swapcontext(&home, &coroutine) == 0);
        free(stack);
    } else {
        descend();
    }
    is_in_coroutine--;
}

/* It only ever runs from the raise below, so it may call anything. */
static void on_signal(int number) {
    (void)number;
    descend();
    NO_TAIL_CALL();
}

FRAME in_handler(void) {
    if (is_in_handler++ == 0)
        raise(SIGUSR2);
    else
        descend();
    is_in_handler--;
}

/* The two plugins differ in their frames alone, and are loaded at the same address in turn. */
FRAME in_plugin(int which) {
    if (has_plugin++ == 0) {
        pthread_mutex_lock(&plugin_lock);
        void *plugin = dlopen(plugins[which], RTLD_NOW);
        if (!plugin)
            abort();
        ((void (*)(void (*)(void)))dlsym(plugin, "call_back"))(descend);
        dlclose(plugin);
        pthread_mutex_unlock(&plugin_lock);
    } else {
        descend();
    }
    has_plugin--;
}

static void descend(void) {
    unsigned choice = path & 15;
    path >>= 4;
    if (!path)
        allocate();
    else if (choice < 4)
        left();
    else if (choice < 8)
        right();
    else if (choice < 11)
        variable(choice * 32 - 240);
    else if (choice == 11)
        realigned(choice + (path & 64));
    else if (choice == 12)
        on_coroutine();
    else if (choice == 13)
        in_handler();
    else
        in_plugin(choice & 1);
    NO_TAIL_CALL();
}

static void *walk(void *seed) {
    unsigned long long state = (unsigned long long)seed, recent[4] = {1, 1, 1, 1};
    for (int i = 0; i < WALKS; i++) {
        state = state * 6364136223846793005ULL + 1442695040888963407ULL;
        /* Mostly a recent path, whole or with one step changed: that is what tries the memo. */
        unsigned long long *chosen = &recent[state >> 62];
        if (i % 16 == 0)
            *chosen = (state >> 20 & 0xffffffff) >> (state >> 56 & 3) * 8 | 0x10;
        else if (i % 3 == 0)
            *chosen ^= (state >> 30 & 7) << (state >> 40 & 3) * 4;
        path = *chosen;
        descend();
    }
    return NULL;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 4);
    unsigned long seed = strtoul(argv[1], NULL, 10) * 100;
    pthread_t threads[THREADS];
    plugins = argv + 2;
    REQUIRE(sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal}, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, walk, (void *)++seed) == 0);
    walk((void *)++seed);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_join(threads[i], NULL) == 0);
    return 0;
}
