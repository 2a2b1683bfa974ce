/* Quotes the lines to fix. */
#include "tool/base/saved_text.h"
#include "tool/judge/passes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_QUOTED = 64, LARGEST_FILE_BYTES = 8 << 20, LONGEST_LINE = 160 };

static double modified(const struct stat *status) {
    return (double)status->st_mtim.tv_sec + (double)status->st_mtim.tv_nsec / 1e9;
}

static const char *path_now(struct report *report, const char *path) {
    return report->sysroot ? report_format(report, "%s%s", report->sysroot, path) : path;
}

/* A script must be older than the process, and a compiled source older than what was built. */
static bool is_unchanged(struct report *report, const struct frame *frame) {
    struct stat source;
    struct stat module;
    if (frame->file[0] != '/' || stat(path_now(report, frame->file), &source) ||
        !S_ISREG(source.st_mode))
        return false;
    if (frame->language != LANGUAGE_NATIVE)
        return modified(&source) <= report->process.start_time;
    return stat(path_now(report, frame->module), &module) == 0 &&
           modified(&source) <= modified(&module);
}

static const char *line_of(struct report *report, const char *source, uint32_t wanted) {
    const char *line = source;
    for (uint32_t number = 1; number < wanted && *line; number++) {
        line += strcspn(line, "\r\n");
        line += line[0] == '\r' && line[1] == '\n' ? 2 : *line != '\0';
    }
    line += strspn(line, " \t");
    size_t length = strcspn(line, "\r\n");
    while (length && strchr(" \t", line[length - 1]))
        length--;
    return length <= LONGEST_LINE ? report_text(report, line, length) : "";
}

static const char *quote(struct report *report, const struct frame *frame) {
    if (frame->line && frame->cell_source)
        return line_of(report, frame->cell_source, frame->line);
    struct text text;
    if (!frame->line || !is_unchanged(report, frame) ||
        saved_text_load(&text, path_now(report, frame->file), LARGEST_FILE_BYTES))
        return "";
    const char *quoted = line_of(report, text.bytes, frame->line);
    free(text.bytes);
    return quoted;
}

void quote_sources(struct report *report) {
    for (size_t i = 0; i < report->site_count && i < MOST_QUOTED; i++) {
        struct site *site = &report->sites[i];
        if (site->judged.standing <= STANDING_IN_USE && site->judged.user_frame >= 0)
            site->judged.source = quote(report, &site->stack.frames[site->judged.user_frame]);
    }
}
