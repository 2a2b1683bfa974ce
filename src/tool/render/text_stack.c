/* Prints a stack: the user's frames stand out, and runs of library frames fold. */
#include "tool/base/terminal.h"
#include "tool/model/names.h"
#include "tool/render/text_page.h"
#include "tool/render/wording.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_USER_FRAMES = 6, MAX_ROWS_WITHOUT_USER = 8, MAX_NAME_COLUMN = 40 };

const char *find_source_root(const struct page *page) {
    const struct report *report = page->report;
    const char *first = NULL;
    size_t length = 0;
    for (size_t i = 0; i < report->site_count; i++)
        for (size_t j = 0; j < report->sites[i].stack.count; j++) {
            const struct frame *frame = &report->sites[i].stack.frames[j];
            if (!frame->is_user || frame->file[0] != '/' || frame->file == first)
                continue;
            if (!first) {
                first = frame->file;
                length = strlen(first);
            }
            while (first[length - 1] != '/' || strncmp(first, frame->file, length) != 0)
                length--;
        }
    return length > 1 ? report_text(page->arena, first, length) : "";
}

static const char *short_path(const struct page *page, const struct frame *frame) {
    const char *package = strstr(frame->file, "-packages/");
    if (package)
        return package + strlen("-packages/");
    if (!frame->is_user)
        return base_name(frame->file);
    return frame->file +
           (starts_with(frame->file, page->source_root) ? strlen(page->source_root) : 0);
}

static const char *location_of(struct page *page, const struct frame *frame) {
    if (!frame->line) {
        bool needs_offset = frame->is_user || !*frame->module;
        return needs_offset || page->style.verbose ? say_location(page->arena, frame)
                                                   : base_name(frame->module);
    }
    const char *file = page->style.verbose ? frame->file : short_path(page, frame);
    return report_format(page->arena, "%s%s%" PRIu32, file, line_separator(frame), frame->line);
}

static const char *name_of(struct page *page, const struct frame *frame) {
    if (!*frame->function)
        return "??";
    return page->style.verbose && frame->language != LANGUAGE_PYTHON
               ? frame->function
               : report_format(page->arena, "%s", shown_function_name(frame).text);
}

/* One line: a frame, which may stand for `folded` others too. */
struct row {
    const struct frame *frame;
    const char *name;
    size_t folded;
};

/* Of a run of library frames, the outermost with a name is the call that the user made. */
static size_t fold_run(const struct stack *stack, size_t start, size_t end, struct row *row) {
    size_t shown = end - 1;
    while (shown > start && !*stack->frames[shown].function)
        shown--;
    if (!*stack->frames[shown].function)
        shown = end - 1;
    *row = (struct row){.frame = &stack->frames[shown], .folded = end - start - 1};
    return end;
}

static size_t end_of_library_frames(const struct stack *stack, size_t at) {
    while (at < stack->count && !stack->frames[at].is_user)
        at++;
    return at;
}

static size_t end_of_module(const struct stack *stack, size_t start) {
    size_t end = start + 1;
    while (end < stack->count &&
           strcmp(stack->frames[end].module, stack->frames[start].module) == 0)
        end++;
    return end;
}

/* Returns the number of rows, and in `left_out`, how many outer frames of the user's have none. */
static size_t choose_rows(struct page *page, const struct stack *stack, int marked,
                          struct row *rows, size_t *left_out) {
    size_t count = 0;
    size_t users = 0;
    for (size_t i = 0; i < stack->count; i++)
        users += stack->frames[i].is_user;
    if (page->style.verbose) {
        for (; count < stack->count; count++)
            rows[count].frame = &stack->frames[count];
        return count;
    }
    if (!users) {
        size_t at = 0;
        while (at < stack->count && count < MAX_ROWS_WITHOUT_USER)
            at = fold_run(stack, at, end_of_module(stack, at), &rows[count++]);
        *left_out = stack->count - at;
        return count;
    }
    /* Without lines, the user's frames cannot be told from a static library's. */
    size_t most =
        marked >= 0 && !stack->frames[marked].line ? 2 * MAX_USER_FRAMES : MAX_USER_FRAMES;
    size_t shown = 0;
    for (size_t i = 0; shown < users && (shown < most || (int)i <= marked);) {
        if (stack->frames[i].is_user) {
            rows[count++].frame = &stack->frames[i++];
            shown++;
        } else {
            i = fold_run(stack, i, end_of_library_frames(stack, i), &rows[count++]);
        }
    }
    *left_out = users - shown;
    return count;
}

static void print_row(struct page *page, const struct row *row, bool is_marked, size_t column) {
    enum ink ink = is_marked ? INK_STRONG : row->frame->is_user ? INK_PLAIN : INK_FAINT;
    size_t width = terminal_columns(row->name, SIZE_MAX);
    page_text(page, ink, "    %s %s%*s  %s", is_marked ? ">" : " ", row->name,
              width < column ? (int)(column - width) : 0, "", location_of(page, row->frame));
    if (row->folded)
        page_text(page, INK_FAINT, " (+%zu library frame%s)", row->folded,
                  row->folded == 1 ? "" : "s");
    page_newline(page);
}

void print_stack(struct page *page, const struct stack *stack, int marked) {
    if (marked < 0)
        marked = innermost_user_frame(stack);
    struct row *rows = report_alloc(page->arena, stack->count, sizeof *rows);
    size_t left_out = 0;
    size_t count = choose_rows(page, stack, marked, rows, &left_out);
    size_t column = 0;
    for (size_t i = 0; i < count; i++) {
        rows[i].name = name_of(page, rows[i].frame);
        size_t width = terminal_columns(rows[i].name, SIZE_MAX);
        if (width > column && width <= MAX_NAME_COLUMN)
            column = width;
    }
    for (size_t i = 0; i < count; i++) {
        print_row(page, &rows[i], rows[i].frame - stack->frames == marked, column);
        page->lacks_lines |= rows[i].frame->is_user && !rows[i].frame->line &&
                             (*rows[i].frame->function || !stack->frames[marked].line);
    }
    if (left_out)
        page_line(page, INK_FAINT, "      ... %zu more", left_out);
    else if (stack->truncated && (marked < 0 || page->style.verbose))
        page_line(page, INK_FAINT, "      ... cut here: a larger GPULEAK_DEPTH shows more");
}
