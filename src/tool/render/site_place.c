#include "tool/render/site_place.h"

#include "tool/model/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_WHOLE = 48, LONGEST_LEAF = 160 };

const struct frame *site_main_frame(const struct site *site) {
    static const struct frame none = {.function = "", .file = "", .module = ""};
    if (site->judged.user_frame >= 0)
        return &site->stack.frames[site->judged.user_frame];
    for (size_t i = 0; i < site->stack.count; i++) {
        if (*site->stack.frames[i].function)
            return &site->stack.frames[i];
    }
    return site->stack.count ? site->stack.frames : &none;
}

struct place frame_place(const struct frame *frame) {
    char where[LONGEST_LEAF + 24];
    const char *leaf = base_name(*frame->file ? frame->file : frame->module);
    if (*frame->file && frame->line)
        snprintf(where, sizeof where, "%.*s%s%u", LONGEST_LEAF, leaf, line_separator(frame),
                 frame->line);
    else if (!*frame->function && frame->offset)
        snprintf(where, sizeof where, "%.*s+0x%" PRIx64, LONGEST_LEAF, leaf, frame->offset);
    else
        snprintf(where, sizeof where, "%.*s", LONGEST_LEAF, leaf);

    struct short_name shortened = shown_function_name(frame);
    const char *function =
        strlen(frame->function) > LONGEST_WHOLE || frame->language == LANGUAGE_PYTHON
            ? shortened.text
            : frame->function;
    struct place place;
    if (*function && *where)
        snprintf(place.text, sizeof place.text, "%.200s (%s)", function, where);
    else
        snprintf(place.text, sizeof place.text, "%s%s", function,
                 *function || *where ? where : "(unknown)");
    return place;
}
