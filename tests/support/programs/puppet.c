/* Does what its arguments say, in order. A word may carry a number: `leak=4096 pause exit=3`. */
#include "any_gpu.h"

#include <errno.h>
#include <gpuleak.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_BLOCKS = 4096, THREADS = 3, SMALL = 256 };

static gpu_context context;
static uint64_t *blocks; /* inverted, since what a variable holds would be no leak */
static size_t block_count;
static char **words_left;
static const char *own_path;
static volatile sig_atomic_t signals_handled, children_signalled;

static gpu_context gpu(void) {
    if (!context)
        context = gpu_open();
    return context;
}

static void keep(gpu_block block) {
    if (!blocks)
        blocks = calloc(MAX_BLOCKS, sizeof *blocks);
    REQUIRE(blocks && block && block_count < MAX_BLOCKS);
    blocks[block_count++] = ~(uint64_t)block;
}

static void leak(long bytes) {
    keep(gpu_allocate(gpu(), bytes)); /* @leak */
}

static void leak_elsewhere(long bytes) {
    keep(gpu_allocate(gpu(), bytes)); /* @other */
}

static void leak_many(long count) {
    for (long i = 0; i < count; i++)
        REQUIRE(gpu_allocate(gpu(), SMALL)); /* @many */
}

static void release_last(long unused) {
    gpu_release((gpu_block)~blocks[--block_count]);
}

static void release_all(void) {
    while (block_count)
        release_last(0);
}

static void release_at_exit(long unused) {
    atexit(release_all);
}

static void fail_to_allocate(long times) {
    for (long i = 0; i < times; i++)
        REQUIRE(!gpu_allocate(gpu(), (size_t)1 << 40)); /* @fail */
}

static void wait_for_test(long unused) {
    pause_at("paused");
}

/* A read that is not restarted would fail here, where stdio would hide that. */
static void block_in_read(long unused) {
    char byte = 0;
    puts("paused");
    fflush(stdout);
    printf("read %zd\n", read(STDIN_FILENO, &byte, 1));
}

static void work(long milliseconds) {
    clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
    while (clock() < end) {
    }
}

static void grow_heap(long mebibytes) {
    static char *volatile heap;
    heap = malloc(mebibytes << 20);
    REQUIRE(heap);
    memset(heap, 1, mebibytes << 20);
}

static void leave_directory(long unused) {
    REQUIRE(chdir("/") == 0);
}

static void say(long number) {
    printf("said %ld\n", number);
}

static void send_signal(long number) {
    raise((int)number);
}

static void end(long status) {
    exit((int)status);
}

static void end_abruptly(long status) {
    _exit((int)status);
}

static void count_signal(int number) {
    signals_handled++;
}

static void handle_signal(long number) {
    signal((int)number, count_signal);
}

static void print_signals(long unused) {
    printf("handled %d\n", (int)signals_handled);
}

static void count_child(int number) {
    children_signalled++;
}

static void watch_children(long unused) {
    signal(SIGCHLD, count_child);
}

static void become_subreaper(long unused) {
    REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
}

static void wait_for_all(long unused) {
    int count = 0;
    while (wait(NULL) > 0)
        count++;
    REQUIRE(errno == ECHILD);
    printf("waited for %d, signalled %d\n", count, (int)children_signalled);
}

static void close_descriptors(long first) {
    for (long descriptor = first; descriptor < 4096; descriptor++)
        close((int)descriptor);
}

/* Makes its first GPU call with standard error in a pipe, and reads that pipe to its end. */
static void start_while_capturing(long unused) {
    int ends[2];
    int saved = dup(STDERR_FILENO);
    REQUIRE(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 && close(ends[1]) == 0);
    gpu();
    REQUIRE(dup2(saved, STDERR_FILENO) >= 0 && close(saved) == 0);
    char byte = 0;
    while (read(ends[0], &byte, 1) > 0) {
    }
}

static void take_snapshots(long count) {
    for (long i = 0; i < count; i++)
        gpuleak_snapshot();
}

static void require_success(pid_t child) {
    int status = -1;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

/* The child releases a block that it inherited, if there is one, and leaks one of its own. */
static void fork_child(long bytes) {
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        if (block_count)
            release_last(0);
        REQUIRE(gpu_allocate(gpu(), bytes)); /* @child */
        exit(0);
    }
    require_success(child);
}

static void vfork_child(long unused) {
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): under test
    if (child == 0) {
        execl("/bin/true", "true", NULL);
        _exit(1);
    }
    require_success(child);
}

/* The new image does the rest of the words. */
static void replace_image(long unused) {
    fflush(stdout);
    words_left[-1] = (char *)own_path;
    execv(own_path, words_left - 1);
    abort();
}

static void daemonise(long unused) {
    fflush(stdout);
    REQUIRE(daemon(0, 0) == 0);
}

/* Each thread has at most one block live. */
static void *churn(void *unused) {
#ifdef WITH_CUDA
    gpu_open();
#endif
    for (;;)
        gpu_release(gpu_allocate(context, SMALL)); /* @churn */
    return NULL;
}

/* Keeps the recorder busy but not the driver, whose locks a fork's child would find taken. */
static void *churn_pool(void *unused) {
    char block[SMALL];
    for (;;) {
        gpuleak_pool_alloc(block, sizeof block); /* @pool */
        gpuleak_pool_free(block);
    }
    return NULL;
}

static void start_threads(long in_pool) {
    gpu();
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, in_pool ? churn_pool : churn, NULL) == 0);
    }
}

static void *return_at_once(void *unused) {
    return NULL;
}

static void *make_threads(void *unused) {
    for (pthread_t thread;;)
        REQUIRE(pthread_create(&thread, NULL, return_at_once, NULL) == 0 &&
                pthread_join(thread, NULL) == 0);
    return NULL;
}

static void start_thread_makers(long count) {
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, make_threads, NULL) == 0);
    }
}

static const struct {
    const char *word;
    void (*act)(long number);
} actions[] = {
    {"leak", leak},
    {"other", leak_elsewhere},
    {"many", leak_many},
    {"release", release_last},
    {"release-at-exit", release_at_exit},
    {"fail", fail_to_allocate},
    {"pause", wait_for_test},
    {"read", block_in_read},
    {"work", work},
    {"heap", grow_heap},
    {"chdir", leave_directory},
    {"say", say},
    {"raise", send_signal},
    {"exit", end},
    {"_exit", end_abruptly},
    {"handle", handle_signal},
    {"signals", print_signals},
    {"watch-children", watch_children},
    {"subreaper", become_subreaper},
    {"wait-all", wait_for_all},
    {"close-from", close_descriptors},
    {"capture", start_while_capturing},
    {"snapshots", take_snapshots},
    {"fork", fork_child},
    {"vfork", vfork_child},
    {"exec", replace_image},
    {"daemon", daemonise},
    {"threads", start_threads},
    {"thread-makers", start_thread_makers},
};

static void perform(const char *word) {
    size_t length = strcspn(word, "=");
    size_t i = 0;
    while (strlen(actions[i].word) != length || strncmp(actions[i].word, word, length) != 0)
        REQUIRE(++i < sizeof actions / sizeof *actions);
    actions[i].act(word[length] ? strtol(word + length + 1, NULL, 10) : 0);
}

int main(int argc, char **argv) {
    own_path = argv[0];
    for (words_left = argv + 1; *words_left;)
        perform(*words_left++);
    if (context)
        gpu_close(context);
    return 0;
}
