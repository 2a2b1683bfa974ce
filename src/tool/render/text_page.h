/* What the parts of the text report share. */
#pragma once

#include "tool/judge/entries.h"
#include "tool/render/render.h"

struct page {
    FILE *out;
    const struct report *report;
    struct report *arena; /* for text that is needed only while printing */
    struct text_style style;
    const char *source_root; /* the folder that all the user's files are in, or "" */
    bool lacks_lines;        /* a frame to fix was printed without its line */
};

enum ink { INK_PLAIN, INK_STRONG, INK_FAINT, INK_ALARM, INK_WARNING };

/* Both escape what they print, so the arguments may be the program's own text. */
void page_text(struct page *page, enum ink ink, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void page_line(struct page *page, enum ink ink, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void page_newline(struct page *page);

/* A blank line, then a title. */
void page_heading(struct page *page, const char *title);

/* Prints a sentence as a detail, unless it is empty or the diagnosis has said it. */
void page_detail(struct page *page, const char *sentence);

/* Gives each sentence a line. The first states the matter, and the others are set in under it. */
void print_sentences(struct page *page, const char *margin, const char *text, enum ink ink);

/* One row of the table that ends the report, unless `text` is empty. */
void print_total(struct page *page, const char *title, const char *text);

/* How many of `count` rows to print, where `most` are enough unless all are wanted. */
size_t page_limit(const struct page *page, size_t count, size_t most);

/* text_stack.c. `marked` is the frame to fix, or -1. */
const char *find_source_root(const struct page *page);
void print_stack(struct page *page, const struct stack *stack, int marked);

/* text_chart.c */
const char *draw_chart(struct page *page, const struct entry *entry);

/* text_sites.c */
void print_entries(struct page *page);
void print_findings(struct page *page);

/* text_account.c. That of a failure is always printed. */
void print_accounts(struct page *page, bool is_peak_wanted);

/* text_totals.c */
void print_changes(struct page *page);
void print_totals(struct page *page);

/* text_footprint.c */
void print_footprint(struct page *page);
