#include "tool/judge/source_files.h"

#include "tool/base/saved_text.h"
#include "tool/model/names.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { LARGEST_FILE_BYTES = 8 << 20, MOST_FILES = 256, MOST_CLASS_FOLDERS = 32, PARENTS = 4 };

static const char *path_now(const struct sources *sources, const char *path) {
    const char *sysroot = sources->report->sysroot;
    return sysroot ? report_format(sources->scratch, "%s%s", sysroot, path) : path;
}

/* 0 for what is no regular file. */
static double modified(const struct sources *sources, const char *path) {
    struct stat status;
    if (path[0] != '/' || stat(path_now(sources, path), &status) || !S_ISREG(status.st_mode))
        return 0;
    return (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9;
}

/* Of a method such as com.shop.Cart.add: com/shop/Cart, or with 2 `parts` left out com/shop. */
static const char *java_path(struct report *arena, const char *method, int parts) {
    char *path = report_alloc(arena, strlen(method) + 1, 1);
    memcpy(path, method, strlen(method) + 1);
    while (parts--)
        *(strrchr(path, '.') ? strrchr(path, '.') : path) = '\0';
    for (char *dot = path; (dot = strchr(dot, '.'));)
        *dot = '/';
    return path;
}

/* Where the usual builds have it, in `folder` or in one of the few above. */
static const char *java_source_near(const struct sources *sources, const char *folder, int parents,
                                    const struct frame *frame) {
    static const char *const layouts[] = {
        "", "/src", "/src/main/java", "/src/test/java", "/src/main/kotlin", "/src/main/scala"};
    struct report *arena = sources->scratch;
    const char *packages[] = {java_path(arena, frame->function, 2), ""};
    for (int length = (int)strlen(folder); length > 0 && parents-- >= 0;) {
        for (size_t i = 0; i < 2 * sizeof layouts / sizeof *layouts; i++) {
            const char *path = report_format(arena, "%.*s%s/%s/%s", length, folder, layouts[i / 2],
                                             packages[i % 2], frame->file);
            if (modified(sources, path))
                return path;
        }
        while (length > 0 && folder[--length] != '/')
            continue;
    }
    return NULL;
}

/* A class knows only the base name of its source, which must be older than it. */
static const char *find_java_source(const struct sources *sources, const struct frame *frame) {
    const struct report *report = sources->report;
    struct report *arena = sources->scratch;
    if (!report->directory || !*frame->file || strchr(frame->file, '/'))
        return NULL;
    const char *found = java_source_near(sources, report->directory, 0, frame);
    double built = report->process.start_time;
    const char *entry = report->class_path;
    for (int i = 0; i < MOST_CLASS_FOLDERS && *entry; i++, entry += *entry == ':') {
        int length = (int)strcspn(entry, ":");
        const char *place = report_format(arena, "%s%s%.*s", *entry == '/' ? "" : report->directory,
                                          *entry == '/' ? "" : "/", length, entry);
        double compiled = modified(sources, report_format(arena, "%s/%s.class", place,
                                                          java_path(arena, frame->function, 1)));
        if (!found && (compiled || modified(sources, place)))
            found = java_source_near(sources, place, PARENTS, frame);
        if (compiled) {
            built = compiled;
            break;
        }
        entry += length;
    }
    return found && modified(sources, found) <= built ? found : NULL;
}

/* A script must be older than the process, and a compiled source older than what was built. */
static const char *find_source(const struct sources *sources, const struct frame *frame) {
    if (frame->language == LANGUAGE_JAVA)
        return find_java_source(sources, frame);
    double written = modified(sources, frame->file);
    double built = frame->language == LANGUAGE_NATIVE ? modified(sources, frame->module)
                                                      : sources->report->process.start_time;
    return written && written <= built ? frame->file : NULL;
}

static struct source split(struct report *arena, const char *text) {
    struct source source = {0};
    while (*text) {
        const char *start = text + strspn(text, " \t");
        size_t length = strcspn(start, "\r\n");
        text = start + length;
        text += text[0] == '\r' && text[1] == '\n' ? 2 : *text != '\0';
        while (length && strchr(" \t", start[length - 1]))
            length--;
        source.lines = report_grow(arena, source.lines, source.count, sizeof *source.lines);
        source.lines[source.count++] = report_text(arena, start, length);
    }
    return source;
}

static struct source load(const struct sources *sources, const struct frame *frame) {
    if (frame->cell_source)
        return split(sources->scratch, frame->cell_source);
    const char *path = find_source(sources, frame);
    struct text text;
    if (!path || saved_text_load(&text, path_now(sources, path), LARGEST_FILE_BYTES))
        return (struct source){0};
    struct source source = split(sources->scratch, text.bytes);
    free(text.bytes);
    return source;
}

struct source source_of(struct sources *sources, const struct frame *frame) {
    if (!sources->scratch)
        sources->scratch = report_new();
    const char *package =
        frame->language == LANGUAGE_JAVA ? java_path(sources->scratch, frame->function, 2) : "";
    for (const struct known_source *known = sources->known; known < sources->known + sources->count;
         known++)
        if (strcmp(known->file, frame->file) == 0 && strcmp(known->package, package) == 0)
            return known->source;
    if (!frame->line || sources->count == MOST_FILES)
        return (struct source){0};
    sources->known =
        report_grow(sources->scratch, sources->known, sources->count, sizeof *sources->known);
    sources->known[sources->count] =
        (struct known_source){frame->file, package, load(sources, frame)};
    return sources->known[sources->count++].source;
}

void sources_free(struct sources *sources) {
    if (sources->scratch)
        report_free(sources->scratch);
}
