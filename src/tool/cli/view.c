#include "tool/cli/view.h"

#include "shared/options.h"
#include "tool/base/stream.h"
#include "tool/base/suggest.h"
#include "tool/base/terminal.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct {
    const char *name, *extension;
    void (*render)(FILE *out, const struct report *report);
} formats[] = {
    {"text", ".txt", NULL},
    {"json", ".json", render_json},
    {"html", ".html", render_html},
    {"folded", ".folded", render_folded},
    {"metrics", ".prom", render_metrics},
    {"sarif", ".sarif", render_sarif},
    {"junit", ".xml", render_junit},
    {"github", "", render_github},
};

static bool choose_format(struct view *view, const struct invocation *invocation) {
    const char *name = flag_value(invocation, "format");
    const char *extension = view->path ? strrchr(view->path, '.') : NULL;
    struct suggestion suggestion = {.typed = name ? name : ""};
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        if (name ? strcasecmp(name, formats[i].name) == 0
                 : extension && strcasecmp(extension, formats[i].extension) == 0) {
            view->render = formats[i].render;
            return true;
        }
        suggestion_consider(&suggestion, formats[i].name);
    }
    if (name && suggestion.nearest)
        usage_error(invocation->command, "unknown format %s; did you mean %s?", name,
                    suggestion.nearest);
    else if (name)
        usage_error(invocation->command, "unknown format %s; expected " FORMAT_NAMES, name);
    return !name;
}

bool view_prepare(struct view *view, const struct invocation *invocation) {
    struct options options;
    options_from(environ, &options, NULL, NULL);
    const char *path = flag_value(invocation, "output");
    *view = (struct view){
        .path = path && strcmp(path, "-") != 0 ? path : NULL,
        .style.verbose = flag_value(invocation, "verbose") != NULL,
        .style.peak = options.peak || flag_value(invocation, "peak"),
        .use_debuginfod = options.debuginfod || flag_value(invocation, "debuginfod"),
        .mine = flag_value(invocation, "mine") ? flag_value(invocation, "mine") : options.mine,
        .sysroot = flag_value(invocation, "sysroot"),
    };
    struct stat status;
    if (view->sysroot && (stat(view->sysroot, &status) != 0 || !S_ISDIR(status.st_mode))) {
        usage_error(invocation->command, "--sysroot %s: expected a folder", view->sysroot);
        return false;
    }
    return choose_format(view, invocation) &&
           load_sound_suppressions(flag_value(invocation, "suppressions"), &view->suppressions);
}

struct inputs view_inputs(const struct view *view) {
    return (struct inputs){.suppressions = view->suppressions,
                           .use_debuginfod = view->use_debuginfod,
                           .mine = view->mine,
                           .sysroot = view->sysroot};
}

bool view_open(struct view *view) {
    view->out = view->path ? fopen(view->path, "we") : stdout;
    if (view->out)
        view->style.colour = terminal_wants_colour(fileno(view->out));
    else
        complain("cannot write %s: %s", view->path, strerror(errno));
    return view->out != NULL;
}

void view_show(struct view *view, const struct report *report) {
    if (!view_open(view))
        return;
    if (view->render)
        view->render(view->out, report);
    else
        render_text(view->out, report, view->style);
}

int view_close(struct view *view) {
    suppressions_free(view->suppressions);
    if (!view->out)
        return STATUS_TROUBLE;
    return close_output(view->out, view->path ? view->path : "the report");
}
