#include "tool/watch/descriptors.h"

#include "tool/probe/host.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct proc_path {
    char text[48];
};

static struct proc_path path_in(const struct program *program, const char *folder, int number) {
    struct proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s/%d", program->first.pid, folder, number);
    return path;
}

int descriptor_named(const char *path) {
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    if (strcmp(path, "/dev/stdout") == 0 || strcmp(path, "-") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        size_t length = strlen(folders[i]);
        if (strncmp(path, folders[i], length) != 0)
            continue;
        char *end = NULL;
        long number = strtol(path + length, &end, 10);
        return end > path + length && !*end && number >= 0 && number <= INT32_MAX ? (int)number
                                                                                  : -1;
    }
    return -1;
}

bool descriptor_is_file(int descriptor, const char *path) {
    struct stat named;
    struct stat opened;
    return stat(path, &named) == 0 && fstat(descriptor, &opened) == 0 &&
           named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

/* The program's own open file is best, where the kernel allows it: a file that is opened again has
 * an offset of its own, and a socket cannot be opened at all. */
static int copy_descriptor(const struct program *program, int number) {
    int descriptor = host_copy_descriptor(program->first.pid, number);
    if (descriptor >= 0 || !program->has_proc)
        return descriptor;
    return open(path_in(program, "fd", number).text,
                O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

int descriptor_borrow(const struct program *program, int number) {
    bool is_inherited = number == STDERR_FILENO ||
                        (number == STDOUT_FILENO && !descriptor_is_file(number, "/dev/null"));
    return is_inherited ? number : copy_descriptor(program, number);
}

/* The link's own mode tells how the descriptor was opened. */
static bool writes_to_our_stderr(const struct program *program, int number) {
    struct proc_path path = path_in(program, "fd", number);
    struct stat link;
    return descriptor_is_file(STDERR_FILENO, path.text) && lstat(path.text, &link) == 0 &&
           (link.st_mode & S_IWUSR);
}

static bool keeps_our_stderr(const struct program *program) {
    static int last_seen_at = STDERR_FILENO;
    if (writes_to_our_stderr(program, last_seen_at))
        return true;
    struct proc_path path = path_in(program, "fd", 0);
    *strrchr(path.text, '/') = '\0';
    DIR *folder = opendir(path.text);
    if (!folder)
        return true;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));) {
        last_seen_at = (int)strtol(entry->d_name, NULL, 10);
        found = writes_to_our_stderr(program, last_seen_at);
    }
    closedir(folder);
    /* It may have moved the pipe back to a number that we had passed. */
    return found || writes_to_our_stderr(program, STDERR_FILENO);
}

/* A standard error is made to be inherited; a file that just got its number often is not. */
static bool has_stderr(const struct program *program) {
    static const char label[] = "flags:";
    char text[256];
    host_read_file(path_in(program, "fdinfo", STDERR_FILENO).text, text, sizeof text);
    const char *flags = strstr(text, label);
    return flags && !(strtol(flags + strlen(label), NULL, 8) & O_CLOEXEC);
}

void descriptor_follow_stderr(const struct program *program) {
    struct stat status;
    if (!program->has_proc || fstat(STDERR_FILENO, &status) != 0 ||
        !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) || !has_stderr(program) ||
        keeps_our_stderr(program))
        return;
    int descriptor = copy_descriptor(program, STDERR_FILENO);
    if (descriptor < 0 && has_stderr(program))
        descriptor = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (descriptor >= 0) {
        dup2(descriptor, STDERR_FILENO);
        close(descriptor);
    }
}
