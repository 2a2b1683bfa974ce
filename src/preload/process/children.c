#include "preload/process/children.h"

#include "preload/base/compiler.h"
#include "preload/base/modules.h"
#include "preload/base/startup.h"
#include "preload/process/preloadable.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *library; /* NULL if children are left alone */

static bool preloads_us(char *const *environment, const char *path) {
    const char *list = environment_value(environment, "LD_PRELOAD");
    return list && strstr(list, module_name(path));
}

void children_prepare(void) {
    const struct module *ours = startup_options()->follow ? module_of_ours() : NULL;
    if (ours && preloads_us(startup_environment(), ours->path) && !strpbrk(ours->path, " :$")) {
        library = ours->path;
        preloadable_prepare();
    }
}

static bool has_options(char *const *environment) {
    for (; environment && *environment; environment++)
        if (is_option_entry(*environment))
            return true;
    return false;
}

static bool has_same_name(const char *entry, const char *other) {
    return strncmp(entry, other, strcspn(entry, "=") + 1) == 0;
}

static bool has_value(const char *entry) {
    const char *sign = strchr(entry, '=');
    return sign && sign[1];
}

/* Whether an entry of our own environment is to be added to a child's. One with options of its own
 * gets only the gate's, so that choosing its reports does not take it out of the check. */
static bool is_added(const char *entry, char *const *environment) {
    static const char *const of_gate[] = {
        OPTION_RUN_FOLDER "=",     OPTION_PREFIX "EXIT_CODE=",    OPTION_PREFIX "FAIL_ON=",
        OPTION_PREFIX "MAX_PEAK=", OPTION_PREFIX "SUPPRESSIONS=", OPTION_PREFIX "MINE=",
        OPTION_PREFIX "MIN_LEAK="};
    if (!is_option_entry(entry) || !has_options(environment))
        return is_option_entry(entry);
    for (; *environment; environment++)
        if (has_same_name(entry, *environment) && has_value(*environment))
            return false;
    for (size_t i = 0; i < COUNT_OF(of_gate); i++)
        if (has_same_name(of_gate[i], entry))
            return has_value(entry);
    return false;
}

/* Whether the child's entry is an empty one, which would hide one that is added. */
static bool is_replaced(const char *entry, char *const *environment) {
    for (char *const *own = startup_environment(); is_option_entry(entry) && *own; own++)
        if (has_same_name(*own, entry) && is_added(*own, environment))
            return true;
    return false;
}

size_t children_room_needed(char *const *environment) {
    char *const *own = startup_environment();
    while (library && *own && !is_added(*own, environment))
        own++;
    if (!library || (!*own && preloads_us(environment, library)))
        return 0;
    const char *others = environment_value(environment, "LD_PRELOAD");
    size_t size = (environment_size(environment) + 3) * sizeof(char *) +
                  sizeof "LD_PRELOAD=:" + strlen(others ? others : "") + strlen(library) +
                  sizeof STARTUP_ADDED "=" STARTUP_ADDED ",LD_PRELOAD";
    for (; *own; own++)
        if (is_option_entry(*own))
            size += sizeof(char *) + strcspn(*own, "=") + 1;
    return size;
}

/* Returns the new environment, and where in it the additions start. */
static char **extend(char *const *environment, void *room, char ***additions) {
    bool adds_library = !preloads_us(environment, library);
    char **entries = room;
    char **end = entries;
    for (char *const *entry = environment; entry && *entry; entry++)
        if (!(adds_library && is_preload_entry(*entry)) && !is_replaced(*entry, environment))
            *end++ = *entry;
    *additions = end;
    for (char *const *entry = startup_environment(); *entry; entry++)
        if (is_added(*entry, environment))
            *end++ = *entry;

    char *text = (char *)(end + 3);
    if (adds_library) {
        const char *others = environment_value(environment, "LD_PRELOAD");
        *end++ = text;
        text = stpcpy(text, "LD_PRELOAD=");
        if (others)
            text = stpcpy(stpcpy(text, others), ":");
        text = stpcpy(text, library) + 1;
    }
    *end = text;
    text = stpcpy(text, STARTUP_ADDED "=" STARTUP_ADDED);
    for (char **entry = *additions; entry < end; entry++)
        text = mempcpy(stpcpy(text, ","), *entry, strcspn(*entry, "="));
    *text = '\0';
    end[1] = NULL;
    return entries;
}

char *const *children_environment(const char *program, bool searches, char *const *environment,
                                  void *room) {
    int saved_errno = errno;
    bool is_reached = program && is_preloadable(program, searches) && access(library, R_OK) == 0;
    errno = saved_errno;
    char **additions = NULL;
    return is_reached ? extend(environment, room, &additions) : environment;
}

/* As one word for the shell, in up to four times its length and three bytes. */
static char *quote(char *end, const char *text) {
    *end++ = '\'';
    for (; *text; text++)
        end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
    return stpcpy(end, "' ");
}

const char *children_shell_command(const char *command) {
    size_t room = command ? children_room_needed(environ) : 0;
    if (!room)
        return command;
    char **entries = __builtin_alloca(room);
    char **additions = NULL;
    int saved_errno = errno;
    bool is_reached = is_preloadable("/bin/sh", false) && access(library, R_OK) == 0;
    extend(environ, entries, &additions);
    size_t size = sizeof(size_t) + sizeof "export ; exec /bin/sh -c sh" + 4 * strlen(command) + 3;
    for (char **entry = additions; *entry; entry++)
        size += 4 * strlen(*entry) + 3;
    size_t *block =
        is_reached ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                   : MAP_FAILED;
    errno = saved_errno;
    if (block == MAP_FAILED)
        return command;
    *block = size;
    char *end = stpcpy((char *)(block + 1), "export ");
    for (char **entry = additions; *entry; entry++)
        end = quote(end, *entry);
    stpcpy(quote(stpcpy(end, "; exec /bin/sh -c "), command), "sh");
    return (char *)(block + 1);
}

void children_free_command(const char *given, const char *command) {
    if (given != command)
        munmap((size_t *)given - 1, ((const size_t *)given)[-1]);
}
