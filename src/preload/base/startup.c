#include "preload/base/startup.h"

#include "preload/base/arena.h"
#include "preload/base/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

READ_MOSTLY static struct options options;
static char **environment;
static char directory[PATH_MAX];
static char command[2 * PATH_MAX];
static size_t command_size;

bool is_option_entry(const char *entry) {
    return strncmp(entry, OPTION_PREFIX, strlen(OPTION_PREFIX)) == 0;
}

bool is_preload_entry(const char *entry) {
    return strncmp(entry, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0;
}

size_t environment_size(char *const *entries) {
    size_t count = 0;
    while (entries && entries[count])
        count++;
    return count;
}

static char **copy_of_environment(void) {
    size_t count = environment_size(environ);
    size_t size = (count + 1) * sizeof(char *);
    for (size_t i = 0; i < count; i++)
        size += strlen(environ[i]) + 1;
    char **copy = arena_alloc(size);
    if (!copy)
        return environ;
    char *text = (char *)(copy + count + 1);
    for (size_t i = 0, kept = 0; i < count; i++) {
        if (strncmp(environ[i], STARTUP_ADDED "=", strlen(STARTUP_ADDED "=")) == 0)
            continue;
        copy[kept++] = text;
        text = stpcpy(text, environ[i]) + 1;
    }
    return copy;
}

static bool is_listed(const char *entry, const char *list) {
    size_t length = strcspn(entry, "=");
    for (; *list; list += *list == ',') {
        size_t name_length = strcspn(list, ",");
        if (name_length == length && strncmp(entry, list, length) == 0)
            return true;
        list += name_length;
    }
    return false;
}

/* In place, because main's third argument is this array; and not with unsetenv, which a shell
 * replaces with its own. Our library is the last of an LD_PRELOAD that was extended. */
static void hide_added_variables(const char *added) {
    char **kept = environ;
    for (char **entry = environ; *entry; entry++) {
        bool is_added = is_listed(*entry, added);
        char *colon = is_added && is_preload_entry(*entry) ? strrchr(*entry, ':') : NULL;
        if (colon)
            *colon = '\0';
        if (colon || !is_added)
            *kept++ = *entry;
    }
    *kept = NULL;
}

static void note_command(void) {
    int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, command, sizeof command - 1);
    if (fd >= 0)
        close(fd);
    if (length <= 0)
        length = snprintf(command, PATH_MAX, "%.4000s", program_invocation_name);
    command_size = (size_t)length + (length == 0 || command[length - 1] != '\0');
}

void startup_note(void) {
    if (!getcwd(directory, sizeof directory))
        directory[0] = '\0';
    note_command();
    environment = copy_of_environment();
    options_from(environment, &options, NULL, NULL);
    const char *added = environment_value(environ, STARTUP_ADDED);
    if (added)
        hide_added_variables(added);
}

UNSANITIZED const struct options *startup_options(void) {
    return &options;
}

char *const *startup_environment(void) {
    return environment;
}

const char *startup_directory(void) {
    return directory;
}

const char *startup_command(size_t *size) {
    *size = command_size;
    return command;
}

const char *startup_absolute(const char *path, char *buffer, size_t size) {
    if (path[0] == '/' || !directory[0])
        return path;
    int length = snprintf(buffer, size, "%s/%s", directory, path);
    return length > 0 && (size_t)length < size ? buffer : path;
}
