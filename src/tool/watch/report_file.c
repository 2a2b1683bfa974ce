#include "tool/watch/report_file.h"

#include "tool/base/clock.h"
#include "tool/base/memory.h"
#include "tool/watch/run_start.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_VARIANTS = 100000, MAX_LINKS = 40, CLAIM_ATTEMPTS = 4, LOCK_ATTEMPTS = 200 };
enum { TAKEN = -1 }; /* in place of an errno: the name is another process's */

static char *folder_of(const char *path) {
    const char *name = basename(path);
    return name == path ? memory_copy(".") : memory_format("%.*s", (int)(name - path), path);
}

/* A rename would replace a symbolic link, where the user means its target. */
static char *final_target(const char *path) {
    char *target = memory_copy(path);
    char link[PATH_MAX];
    for (int i = 0; i < MAX_LINKS; i++) {
        ssize_t length = readlink(target, link, sizeof link - 1);
        if (length <= 0)
            break;
        int kept = *link == '/' ? 0 : (int)(basename(target) - target);
        char *next = memory_format("%.*s%.*s", kept, target, (int)length, link);
        free(target);
        target = next;
    }
    return target;
}

/* A claim is a lock on one byte of the folder, chosen by the name, so it leaves no file behind and
 * ends with its process. A folder takes only read locks: each claimant takes one and then looks for
 * another's, and those that collide try again at different times. */
static bool try_claim(int folder, const char *name) {
    unsigned byte = 0;
    HASH_VALUE(name, strlen(name), byte);
    struct flock lock = {.l_type = F_RDLCK, .l_start = byte, .l_len = 1};
    struct flock other = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    if (fcntl(folder, F_OFD_SETLK, &lock) != 0 || fcntl(folder, F_OFD_GETLK, &other) != 0 ||
        other.l_type == F_UNLCK)
        return true;
    lock.l_type = F_UNLCK;
    fcntl(folder, F_OFD_SETLK, &lock);
    return false;
}

void report_file_claim(struct report_file *file, const char *name) {
    if (file->claim >= 0 || file->memory->variant)
        return;
    char *path = folder_of(name);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_hidden = folder < 0 && errno == EACCES; /* it may still be writable */
    free(path);
    for (int i = 0; folder >= 0 && file->claim < 0 && i < CLAIM_ATTEMPTS; i++) {
        if (try_claim(folder, basename(name)))
            file->claim = folder;
        else
            sleep_ns(now_ns() % MILLISECOND);
    }
    if (file->claim >= 0 || is_hidden)
        file->memory->is_claimed = true;
    else if (folder >= 0)
        close(folder);
}

void report_file_release(struct report_file *file) {
    if (file->claim >= 0)
        close(file->claim);
    file->claim = -1;
}

int report_file_check(const char *path) {
    char *target = final_target(path);
    char *folder = folder_of(target);
    struct stat status;
    int error = stat(target, &status) == 0 ? 0 : errno;
    if (!error && S_ISDIR(status.st_mode))
        error = EISDIR;
    else if (!error || error == ENOENT)
        error = access(error ? folder : target, W_OK) == 0 ? 0 : errno;
    free(folder);
    free(target);
    return error;
}

char *report_file_name(const struct report_file *file, const char *path) {
    unsigned variant = file->memory->variant;
    if (!variant)
        return memory_copy(path);
    const char *name = basename(path);
    const char *extension = strrchr(name, '.');
    if (!extension || extension == name)
        extension = name + strlen(name);
    int stem = (int)(extension - path);
    /* Processes on other hosts, or in other containers, can have our pid. */
    if (variant > 1)
        return memory_format("%.*s.%d-%u%s", stem, path, file->pid, variant, extension);
    return memory_format("%.*s.%d%s", stem, path, file->pid, extension);
}

static bool has_stamp(const struct stat *status, struct file_stamp stamp) {
    return status->st_ino == stamp.inode && ns_of(status->st_mtim) == stamp.modified_ns;
}

static bool is_own(const struct report_file *file, const struct stat *status) {
    return has_stamp(status, file->memory->written) || has_stamp(status, file->memory->drafted);
}

static bool is_anothers(const struct report_file *file, const struct stat *status) {
    return !is_own(file, status) && status->st_size > 0 &&
           ns_of(status->st_mtim) >= ns_min(file->run_start_ns, file->program_start_ns);
}

/* Writes the text, and dates it within this run by our own clock: the file system's may be coarse,
 * or a server's. */
static int fill(const struct report_file *file, int descriptor, struct text text) {
    for (size_t done = 0; done < text.size;) {
        ssize_t written = write(descriptor, text.bytes + done, text.size - done);
        if (written < 0)
            return errno;
        done += (size_t)written;
    }
    int64_t now = clock_ns(CLOCK_REALTIME);
    int64_t modified = ns_max(now, file->run_start_ns + MILLISECOND);
    struct timespec times[2] = {timespec_of(now), timespec_of(modified)};
    futimens(descriptor, times);
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return errno;
    file->memory->drafted = (struct file_stamp){status.st_ino, ns_of(status.st_mtim)};
    return 0;
}

static int create_draft(const struct report_file *file, const char *draft, struct text text,
                        const struct stat *old) {
    int descriptor = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
    if (descriptor < 0)
        return errno;
    if (old) {
        /* Only root can give it back to its owner; for others the failure does no harm. */
        (void)!fchown(descriptor, old->st_uid, old->st_gid);
        fchmod(descriptor, old->st_mode & ACCESSPERMS);
    }
    int error = fill(file, descriptor, text);
    return close(descriptor) != 0 && !error ? errno : error;
}

/* `old` is the status of the file to replace, or NULL if there must be none. */
static int publish(const struct report_file *file, const char *path, struct text text,
                   const struct stat *old) {
    char *folder = folder_of(path);
    char *draft = memory_format("%s/.gpuleak-%d-%llx", folder, file->pid, (long long)now_ns());
    int error = create_draft(file, draft, text, old);
    /* Unlike a rename, a link fails if the name has just been taken. Not every system has links. */
    if (!error && (old || link(draft, path) != 0)) {
        if (!old && errno == EEXIST)
            error = TAKEN;
        else if (rename(draft, path) != 0)
            error = errno;
    }
    unlink(draft);
    free(draft);
    free(folder);
    return error;
}

/* Two hosts may find the same old file. The lock lets one replace it, and shows the other that. */
static int replace(const struct report_file *file, int descriptor, const char *path,
                   struct text text) {
    for (int i = 0;
         i < LOCK_ATTEMPTS && flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         i++)
        sleep_ns(MILLISECOND);
    struct stat old;
    if (stat(path, &old) != 0)
        return publish(file, path, text, NULL);
    if (is_anothers(file, &old))
        return TAKEN;
    int error = publish(file, path, text, &old);
    /* A file that is mounted on its own, or is in a folder that we may not change. */
    if (error == EBUSY || error == EACCES || error == EPERM || error == EROFS)
        error = ftruncate(descriptor, 0) == 0 ? fill(file, descriptor, text) : errno;
    return error;
}

static int write_variant(struct report_file *file, const char *path, struct text text) {
    char *name = report_file_name(file, path);
    char *target = final_target(name);
    int descriptor = open(target, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    int error = descriptor < 0 ? errno : 0;
    if (!error) {
        error = replace(file, descriptor, target, text);
        close(descriptor);
    } else if (error == ENOENT) {
        error = publish(file, target, text, NULL);
    }
    if (!error)
        file->memory->written = file->memory->drafted;
    free(target);
    free(name);
    return error;
}

int report_file_write(struct report_file *file, const char *path, struct text text) {
    struct output_memory *memory = file->memory;
    if (memory->variant >= MAX_VARIANTS)
        memory->variant = 0;
    if (!memory->variant && !memory->is_claimed) {
        int error = report_file_check(path);
        if (error)
            return error;
        memory->variant = 1;
    }
    for (; memory->variant < MAX_VARIANTS; memory->variant++) {
        int error = write_variant(file, path, text);
        if (error != TAKEN)
            return error;
    }
    return EEXIST;
}

static bool is_earlier_runs(const struct report_file *file, const char *path) {
    struct stat status;
    return file->memory->is_claimed && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_size > 0 && !is_anothers(file, &status);
}

void report_file_empty_earlier(struct report_file *file, const char *path) {
    if (is_earlier_runs(file, path))
        write_variant(file, path, (struct text){0});
}

/* A file that is mounted on its own can only be emptied. */
static bool remove_target(const char *path) {
    char *target = final_target(path);
    bool is_gone = unlink(target) == 0 || truncate(target, 0) == 0;
    free(target);
    return is_gone;
}

bool report_file_remove_earlier(struct report_file *file, const char *path) {
    return is_earlier_runs(file, path) && remove_target(path);
}

void report_file_remove_own(struct report_file *file, const char *path) {
    struct stat status;
    if (file->memory->is_claimed && stat(path, &status) == 0 && is_own(file, &status))
        remove_target(path);
}

void report_file_remove_older(const struct report_file *file, const char *path) {
    char *name = report_file_name(file, path);
    struct stat status;
    if (stat(name, &status) == 0 && S_ISREG(status.st_mode) &&
        ns_of(status.st_mtim) >= file->program_start_ns)
        remove_target(name);
    free(name);
}
