/* JUnit XML. A leak is a test that failed, and what could not be seen is an error. */
#include "tool/model/names.h"
#include "tool/render/annotations.h"
#include "tool/render/render.h"

#include <string.h>

static void put_text(FILE *out, struct report *arena, const char *raw) {
    for (const char *text = printable(arena, raw); *text; text++) {
        /* XML has no way to hold U+FFFE and U+FFFF. */
        if (starts_with(text, "\xef\xbf\xbe") || starts_with(text, "\xef\xbf\xbf")) {
            fprintf(out, "\\xef\\xbf\\x%02x", (unsigned char)text[2]);
            text += 2;
        } else {
            fprintf(out, strchr("<>&\"'", *text) ? "&#%d;" : "%c", *text);
        }
    }
}

static void put_attribute(FILE *out, struct report *arena, const char *name, const char *value) {
    fprintf(out, " %s=\"", name);
    put_text(out, arena, value);
    fputc('"', out);
}

/* Readers take cases of one name for runs of one test, and show only one of them. */
static const char *name_of(struct report *arena, const struct annotation *annotation,
                           struct key_index *taken) {
    const char *first = problem_traits[annotation->problem].name;
    if (*annotation->path)
        first =
            report_format(arena, "%s at %s:%u", first, annotation->path, annotation->frame->line);
    const char *name = first;
    for (size_t number = 2; key_index_has(taken, key_with_text(0, name)); number++)
        name = report_format(arena, "%s (%zu)", first, number);
    key_index_add(taken, key_with_text(0, name));
    return name;
}

static void put_details(FILE *out, struct report *arena, const struct annotation *annotation) {
    put_text(out, arena, annotation_text(arena, annotation));
    for (size_t i = 0; annotation->stack && i < annotation->stack->count; i++) {
        const struct frame *frame = &annotation->stack->frames[i];
        if (!frame->is_user)
            continue;
        fputs("\n    ", out);
        put_text(out, arena,
                 frame->line
                     ? report_format(arena, "%s (%s:%u)", frame->function, frame->file, frame->line)
                     : report_format(arena, "%s (%s)", frame->function, frame->module));
    }
}

static void put_case(FILE *out, struct report *arena, const struct annotation *annotation,
                     const char *name) {
    const struct problem_traits *traits = &problem_traits[annotation->problem];
    const char *element = annotation->problem == PROBLEM_LEAK ? "failure"
                          : traits->is_error                  ? "error"
                                                              : "system-out";
    fputs("<testcase classname=\"gpuleak\"", out);
    put_attribute(out, arena, "name", name);
    if (*annotation->path) {
        put_attribute(out, arena, "file", annotation->path);
        fprintf(out, " line=\"%u\"", annotation->frame->line);
    }
    fprintf(out, "><%s", element);
    if (traits->is_error) {
        put_attribute(out, arena, "type", traits->name);
        put_attribute(out, arena, "message", annotation->message);
    }
    fputc('>', out);
    put_details(out, arena, annotation);
    fprintf(out, "</%s></testcase>\n", element);
}

void render_junit(FILE *out, const struct report *report) {
    struct annotations list = annotations_of(report);
    size_t counts[PROBLEM_COUNT] = {0};
    for (size_t i = 0; i < list.count; i++)
        counts[list.items[i].problem]++;
    bool has_passed = !counts[PROBLEM_LEAK] && !counts[PROBLEM_INCOMPLETE];
    bool is_skipped = has_passed && !report->site_count;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"gpuleak\" "
            "tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%d\">\n",
            list.count + has_passed, counts[PROBLEM_LEAK], counts[PROBLEM_INCOMPLETE], is_skipped);
    struct key_index names = {0};
    for (const struct annotation *each = list.items; each < list.items + list.count; each++)
        put_case(out, list.arena, each, name_of(list.arena, each, &names));
    if (has_passed)
        fprintf(out, "<testcase classname=\"gpuleak\" name=\"leak check\">%s</testcase>\n",
                is_skipped ? "<skipped message=\"The program made no GPU object.\"/>" : "");
    fputs("</testsuite>\n</testsuites>\n", out);
    key_index_free(&names);
    report_free(list.arena);
}
