/* The outputs. Each writes one whole report; the caller checks the stream for errors. */
#pragma once

#include "tool/compare/diff.h"
#include "tool/compare/merge.h"

#include <stdio.h>

struct text_style {
    bool colour;
    bool verbose; /* every site and every frame */
    bool peak;    /* its account, even where nothing calls for it */
};

void render_text(FILE *out, const struct report *report, struct text_style style);
/* Only the sentences that open the text. */
void render_diagnosis(FILE *out, const struct report *report);
/* One line for a log: the program, and these sentences. */
void render_line(FILE *out, const struct report *report, const char *sentences);
void render_json(FILE *out, const struct report *report);
void render_html(FILE *out, const struct report *report);
void render_folded(FILE *out, const struct report *report);
void render_metrics(FILE *out, const struct report *report);
void render_sarif(FILE *out, const struct report *report);
void render_junit(FILE *out, const struct report *report);
void render_github(FILE *out, const struct report *report);

/* A diff or a merge has a text of its own. For the other outputs it is a report, with its
 * sentences, that lives as long as it does. */
void diff_render_text(FILE *out, const struct diff *diff, struct text_style style);
void merge_render_text(FILE *out, struct merge *merge, struct text_style style);
const struct report *diff_as_report(const struct diff *diff);
const struct report *merge_as_report(struct merge *merge);
