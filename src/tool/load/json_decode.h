/* Turns Jansson's values into the model, by the tables of fields. For json_reader.c alone. */
#pragma once

#include "tool/model/json_fields.h"
#include "tool/model/model.h"

#include <jansson.h>

enum { DECODER_RECENT_TEXTS = 4096 };

struct decoder {
    struct report *report;
    bool met_unknown_name; /* in an open field */
    /* After a failure: where, such as ".sites[3].kind", and what is wrong there. */
    char place[160], problem[240];
    /* Paths and functions recur in stack after stack, and are stored once. */
    const char *recent_texts[DECODER_RECENT_TEXTS];
};

/* Fills in `field` of the struct at `holder`. A NULL `json` stands for a field that is absent. */
bool decode_field(struct decoder *decoder, const struct field *field, void *holder, json_t *json);
