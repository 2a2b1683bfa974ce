/* The outputs. Each writes one whole report; the caller checks the stream for errors. */
#pragma once

#include "tool/model/model.h"

#include <stdio.h>

struct text_style {
    bool colour;
    bool verbose; /* every site and every frame */
};

void render_text(FILE *out, const struct report *report, struct text_style style);
void render_json(FILE *out, const struct report *report);
void render_html(FILE *out, const struct report *report);
void render_folded(FILE *out, const struct report *report);
void render_metrics(FILE *out, const struct report *report);
