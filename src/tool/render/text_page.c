#include "tool/render/text_page.h"

#include "tool/base/memory.h"
#include "tool/base/terminal.h"
#include "tool/model/names.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

__attribute__((format(printf, 3, 0))) static void print(struct page *page, enum ink ink,
                                                        const char *format, va_list arguments) {
    static const char *const codes[] = {
        [INK_STRONG] = "1", [INK_FAINT] = "2", [INK_ALARM] = "1;31", [INK_WARNING] = "1;33"};
    char *text = memory_vformat(format, arguments);
    bool is_coloured = page->style.colour && ink != INK_PLAIN;
    if (is_coloured)
        fprintf(page->out, "\033[%sm", codes[ink]);
    terminal_print(page->out, text);
    if (is_coloured)
        fputs("\033[0m", page->out);
    free(text);
}

void page_text(struct page *page, enum ink ink, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print(page, ink, format, arguments);
    va_end(arguments);
}

void page_line(struct page *page, enum ink ink, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print(page, ink, format, arguments);
    va_end(arguments);
    page_newline(page);
}

void page_newline(struct page *page) {
    fputc('\n', page->out);
}

void page_heading(struct page *page, const char *title) {
    page_newline(page);
    page_line(page, INK_STRONG, "%s", title);
}

void page_detail(struct page *page, const char *sentence) {
    const struct text_list *said = &page->report->judged.diagnosis;
    for (size_t i = 0; i < said->count; i++)
        if (strstr(said->items[i], sentence))
            return;
    if (*sentence)
        page_line(page, INK_PLAIN, "    %s", sentence);
}

size_t page_limit(const struct page *page, size_t count, size_t most) {
    return page->style.verbose || count < most ? count : most;
}

void print_total(struct page *page, const char *title, const char *text) {
    if (!*text)
        return;
    page_text(page, INK_FAINT, "%-11s", title);
    page_line(page, INK_PLAIN, "%s", text);
}

/* Source text, between backquotes, may hold anything. */
static const char *end_of_sentence(const char *text) {
    for (bool is_quoted = false; *text; text++) {
        is_quoted ^= *text == '`';
        if (!is_quoted && starts_with(text, ". "))
            return text;
    }
    return NULL;
}

void print_sentences(struct page *page, const char *margin, const char *text, enum ink ink) {
    for (const char *indent = ""; *text; indent = "  ", ink = INK_PLAIN) {
        const char *stop = end_of_sentence(text);
        size_t length = stop ? (size_t)(stop - text) + 1 : strlen(text);
        page_line(page, ink, "%s%s%s", margin, indent, report_text(page->arena, text, length));
        text += length + (stop != NULL);
    }
}
