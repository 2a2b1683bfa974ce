/* The commands by which a step of GitHub Actions puts a message at a line of a pull request. */
#include "tool/render/annotations.h"
#include "tool/render/render.h"

#include <string.h>

static void put_escaped(FILE *out, const char *text, const char *special) {
    for (; *text; text++)
        fprintf(out, strchr(special, *text) ? "%%%02X" : "%c", *text);
}

void render_github(FILE *out, const struct report *report) {
    struct annotations list = annotations_of(report);
    for (const struct annotation *each = list.items; each < list.items + list.count; each++) {
        const struct problem_traits *traits = &problem_traits[each->problem];
        fprintf(out, "::%s ", traits->is_error ? "error" : "warning");
        if (*each->path) {
            fputs("file=", out);
            put_escaped(out, printable(list.arena, each->path), "%:,");
            fprintf(out, ",line=%u,", each->frame->line);
        }
        fprintf(out, "title=%s::", traits->title);
        put_escaped(out, printable(list.arena, annotation_text(list.arena, each)), "%");
        fputc('\n', out);
    }
    if (!list.count && !report->site_count)
        fputs("::warning title=gpuleak::Nothing was checked: the program made no GPU object.\n",
              out);
    report_free(list.arena);
}
