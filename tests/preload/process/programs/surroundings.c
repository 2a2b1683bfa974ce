/* Changes its surroundings as daemons, test runners and launchers do. It takes the steps that its
 * arguments name, in order. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "any_gpu.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534, MANY = 6000, LOCKABLE_BYTES = 8 << 20, FEW_DESCRIPTORS = 64 };

static gpu_context context;
static char *own_path;
static char *no_variables[] = {NULL};

static gpu_context gpu(void) {
    if (!context)
        context = gpu_open();
    return context;
}

static void leak(void) {
    REQUIRE(gpu_allocate(gpu(), 4096)); /* @leak */
}

static void use_gpu(void) {
    gpu_release(gpu_allocate(gpu(), 4096));
}

static void use_many(void) {
    static gpu_block blocks[MANY];
    for (int i = 0; i < MANY; i++)
        blocks[i] = gpu_allocate(gpu(), 16);
    for (int i = 0; i < MANY; i++)
        gpu_release(blocks[i]);
}

static void open_data_as(int descriptor) {
    close(descriptor);
    REQUIRE(open("data", O_RDWR | O_CREAT, 0600) == descriptor);
    REQUIRE(pwrite(descriptor, "rows", 4, 0) == 4);
}

static void reuse_stderr(void) {
    open_data_as(STDERR_FILENO);
}

static void reuse_stdout(void) {
    open_data_as(STDOUT_FILENO);
}

static void reuse_third(void) {
    open_data_as(3);
}

static void duplicate_log(void) {
    int log = open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);
    REQUIRE(dup2(log, STDERR_FILENO) == STDERR_FILENO && close(log) == 0);
}

static void reopen_log(void) {
    REQUIRE(freopen("log", "a", stderr));
}

static void clear_environment(void) {
    REQUIRE(clearenv() == 0);
}

static void change_user(void) {
    REQUIRE(setuid(NOBODY) == 0);
}

static void wait_for_child(pid_t child) {
    REQUIRE(child > 0 && waitpid(child, NULL, 0) == child);
}

/* The child takes the remaining steps, and its status is thrown away. */
static void go_on_in_child(void) {
    pid_t child = fork();
    if (child) {
        wait_for_child(child);
        exit(0);
    }
}

static void signal_self(void) {
    raise(SIGUSR1);
}

static void print_disposition(void) {
    struct sigaction action;
    REQUIRE(sigaction(SIGUSR1, NULL, &action) == 0);
    puts(action.sa_handler == SIG_DFL ? "default" : "handled");
}

static void limit_locking(void) {
    REQUIRE(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){LOCKABLE_BYTES, LOCKABLE_BYTES}) == 0);
}

static void lock_memory(void) {
    printf("locked %d\n", mlockall(MCL_CURRENT) == 0);
}

static void use_up_descriptors(void) {
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){FEW_DESCRIPTORS, FEW_DESCRIPTORS}) == 0);
    while (open("/dev/null", O_RDONLY) >= 0) {
    }
}

static void exec_child(void) {
    pid_t child = fork();
    if (child == 0) {
        execle(own_path, own_path, "leak", "environment", NULL, no_variables);
        _exit(1);
    }
    wait_for_child(child);
}

static void spawn_child(void) {
    pid_t child = 0;
    char *words[] = {own_path, "leak", "environment", NULL};
    REQUIRE(posix_spawn(&child, own_path, NULL, NULL, words, no_variables) == 0);
    wait_for_child(child);
}

static const char *child_command(void) {
    static char command[4096];
    snprintf(command, sizeof command, "'%s' leak", own_path);
    return command;
}

static void system_child(void) {
    REQUIRE(system(child_command()) >= 0); // NOLINT(cert-env33-c): under test
}

static void popen_child(void) {
    FILE *child = popen(child_command(), "r"); // NOLINT(cert-env33-c): under test
    REQUIRE(child && pclose(child) >= 0);
}

static void print_environment(void) {
    for (char **variable = environ; variable && *variable; variable++)
        puts(*variable);
}

static void wait_for_test(void) {
    pause_at("paused");
}

static const struct {
    const char *word;
    void (*take)(void);
} steps[] = {
    {"leak", leak},
    {"use", use_gpu},
    {"many", use_many},
    {"reuse-stderr", reuse_stderr},
    {"reuse-stdout", reuse_stdout},
    {"reuse-third", reuse_third},
    {"dup2", duplicate_log},
    {"freopen", reopen_log},
    {"clearenv", clear_environment},
    {"user", change_user},
    {"worker", go_on_in_child},
    {"signal", signal_self},
    {"disposition", print_disposition},
    {"limit-locking", limit_locking},
    {"mlockall", lock_memory},
    {"no-descriptors", use_up_descriptors},
    {"execle", exec_child},
    {"posix_spawn", spawn_child},
    {"system", system_child},
    {"popen", popen_child},
    {"environment", print_environment},
    {"pause", wait_for_test},
};

int main(int argc, char **argv) {
    own_path = argv[0];
    for (int i = 1; i < argc; i++) {
        size_t step = 0;
        while (strcmp(steps[step].word, argv[i]) != 0)
            REQUIRE(++step < sizeof steps / sizeof *steps);
        steps[step].take();
    }
    if (context)
        gpu_close(context);
    return 0;
}
