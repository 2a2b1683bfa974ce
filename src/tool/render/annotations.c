#include "tool/render/annotations.h"

#include "tool/base/memory.h"
#include "tool/base/terminal.h"
#include "tool/model/names.h"
#include "tool/render/leak_words.h"
#include "tool/render/wording.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define AS_TRAITS(constant, name, title, is_error) {name, title, is_error},
const struct problem_traits problem_traits[] = {PROBLEMS(AS_TRAITS)};

static bool is_in(struct report *arena, const char *folder, const char *path) {
    return access(report_format(arena, "%s/%s", folder, path), F_OK) == 0;
}

/* Without a final slash, so the root is "". */
static const char *find_checkout(struct report *arena) {
    char *here = getcwd(NULL, 0);
    const char *current = report_format(arena, "%s", here && here[1] ? here : "");
    free(here);
    for (const char *folder = current; strchr(folder, '/');
         folder = report_text(arena, folder, (size_t)(strrchr(folder, '/') - folder)))
        if (is_in(arena, folder, ".git"))
            return folder;
    return current;
}

/* A compiler gives paths such as /src/build/../main.c. */
static const char *without_dots(struct report *arena, const char *path) {
    char *plain = report_alloc(arena, strlen(path) + 2, 1);
    char *end = plain;
    for (const char *part = path; *part; part += *part == '/') {
        size_t length = strcspn(part, "/");
        if (length == 2 && starts_with(part, "..")) {
            char *slash = strrchr(plain, '/');
            end = slash ? slash : plain;
        } else if (length && !(length == 1 && *part == '.')) {
            *end++ = '/';
            end = mempcpy(end, part, length);
        }
        *end = '\0';
        part += length;
    }
    return plain;
}

/* A program that was built or run elsewhere, as in a container, has the checkout's files under
 * another folder. Returns NULL for a file that is not the checkout's. */
static const char *path_in(struct report *arena, const char *checkout, const char *file) {
    const char *path = without_dots(arena, file);
    if (*checkout && starts_with(path, checkout) && path[strlen(checkout)] == '/')
        return path + strlen(checkout) + 1;
    for (const char *slash = path; slash && *slash; slash = strchr(slash + 1, '/'))
        if (is_in(arena, checkout, slash + 1))
            return slash + 1;
    return NULL;
}

/* A pull request shows only its own files, so a caller in the checkout serves for a line outside.
 */
static void locate(struct report *arena, const char *checkout, struct annotation *annotation,
                   int first) {
    const struct stack *stack = annotation->stack;
    if (first < 0)
        return;
    annotation->frame = &stack->frames[first];
    annotation->path = annotation->frame->line ? annotation->frame->file : "";
    for (const struct frame *frame = annotation->frame; frame < stack->frames + stack->count;
         frame++) {
        const char *path =
            frame->is_user && frame->line ? path_in(arena, checkout, frame->file) : NULL;
        if (path) {
            annotation->frame = frame;
            annotation->path = path;
            return;
        }
    }
}

static struct annotation *add(struct annotations *list, enum problem problem, const char *message) {
    list->items = report_grow(list->arena, list->items, list->count, sizeof *list->items);
    list->items[list->count] =
        (struct annotation){.problem = problem, .message = message, .advice = "", .path = ""};
    return &list->items[list->count++];
}

/* The words for a leak allocate in the report that they describe, which is not ours to change. */
static const char *describe(struct report *arena, const struct report *report,
                            const struct entry *entry) {
    struct report copy = *report;
    copy.arena = arena->arena;
    const char *text = describe_leak(&copy, entry);
    arena->arena = copy.arena;
    const char *excess = say_over_baseline(arena, entry->site);
    return *excess ? report_format(arena, "%s That is %s.", text, excess) : text;
}

static void add_entries(struct annotations *list, const struct report *report,
                        const char *checkout) {
    struct entries entries = entries_of(list->arena, report);
    for (const struct entry *entry = entries.items;
         entry < entries.items + entries.count && entry->standing <= STANDING_GROWING; entry++) {
        if (!entry->size.count) /* a site that a diff lists as gone */
            continue;
        bool is_leak = entry->standing != STANDING_GROWING;
        struct annotation *annotation = add(list, is_leak ? PROBLEM_LEAK : PROBLEM_GROWING,
                                            describe(list->arena, report, entry));
        annotation->advice = is_leak ? entry_advice(entry) : entry->trend.evidence;
        annotation->entry = entry;
        annotation->stack = &entry->site->stack;
        locate(list->arena, checkout, annotation, entry->site->judged.user_frame);
    }
}

static void add_findings(struct annotations *list, const struct report *report,
                         const char *checkout) {
    for (const struct finding *finding = report->findings;
         finding < report->findings + report->finding_count; finding++) {
        bool is_part_of_a_leak =
            finding->type == FINDING_HELD || finding->type == FINDING_FREED_AT_SHUTDOWN;
        if (!finding->judged.matters || is_part_of_a_leak)
            continue;
        struct annotation *annotation = add(list, PROBLEM_FINDING, finding->judged.message);
        annotation->advice = finding->judged.advice;
        annotation->stack = finding->stack.count || finding->site == NO_SITE
                                ? &finding->stack
                                : &report->sites[finding->site].stack;
        locate(list->arena, checkout, annotation, innermost_user_frame(annotation->stack));
    }
}

struct annotations annotations_of(const struct report *report) {
    struct annotations list = {.arena = report_new()};
    const char *checkout = find_checkout(list.arena);
    add_entries(&list, report, checkout);
    add_findings(&list, report, checkout);
    if (report->judged.unexplained_growth != GAUGE_COUNT)
        add(&list, PROBLEM_UNTRACKED,
            report->judged.unexplained_growth == GAUGE_DRIVER
                ? "The driver's figure is growing, and tracked GPU memory does not explain it."
                : "The host's memory is growing, and tracked GPU memory does not explain it.");
    for (size_t i = 0; i < report->judged.blind_spots.count; i++)
        add(&list, PROBLEM_INCOMPLETE,
            report_format(list.arena, "This report is incomplete: %s",
                          report->judged.blind_spots.items[i]));
    if (report->totals.dropped)
        add(&list, PROBLEM_INCOMPLETE,
            "This report is incomplete: there was no room to record some objects.");
    return list;
}

const char *annotation_text(struct report *arena, const struct annotation *annotation) {
    return report_format(arena, "%s%s", annotation->message,
                         say_after(arena, " ", annotation->advice));
}

const char *printable(struct report *arena, const char *text) {
    struct text printed = {0};
    FILE *out = memory_stream(&printed.bytes, &printed.size);
    terminal_print(out, text);
    fclose(out);
    const char *copy = report_text(arena, printed.bytes, printed.size);
    free(printed.bytes);
    return copy;
}
