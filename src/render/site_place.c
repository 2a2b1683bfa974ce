#include "render/site_place.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_WHOLE = 48, LONGEST_FUNCTION = 200, LONGEST_LEAF = 160 };

const char *path_leaf(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const struct frame *site_main_frame(const struct site *site) {
    static const struct frame none = {.function = "", .file = "", .module = ""};
    if (!site->stack.count)
        return &none;
    return &site->stack.frames[site->user_frame < 0 ? 0 : site->user_frame];
}

/* Drops what is in brackets after a name. An operator's own brackets would mislead. */
static void abridge(char *out, const struct frame *frame) {
    bool is_whole = frame->language != LANGUAGE_NATIVE ||
                    strlen(frame->function) <= LONGEST_WHOLE || strstr(frame->function, "operator");
    size_t length = 0;
    int depth = 0;
    for (const char *at = frame->function; *at && length < LONGEST_FUNCTION; at++) {
        bool follows_name = length && out[length - 1] != ':' && out[length - 1] != ' ';
        if (!is_whole && (*at == '(' || *at == '<') && (depth || follows_name))
            depth++;
        else if (!depth)
            out[length++] = *at;
        else if (*at == ')' || *at == '>')
            depth--;
    }
    out[length] = '\0';
}

struct place frame_place(const struct frame *frame) {
    char where[LONGEST_LEAF + 24];
    const char *leaf = path_leaf(*frame->file ? frame->file : frame->module);
    if (*frame->file && frame->line)
        snprintf(where, sizeof where, "%.*s:%u", LONGEST_LEAF, leaf, frame->line);
    else if (!*frame->function && frame->offset)
        snprintf(where, sizeof where, "%.*s+0x%" PRIx64, LONGEST_LEAF, leaf, frame->offset);
    else
        snprintf(where, sizeof where, "%.*s", LONGEST_LEAF, leaf);

    char function[LONGEST_FUNCTION + 1];
    abridge(function, frame);
    struct place place;
    if (*function && *where)
        snprintf(place.text, sizeof place.text, "%s (%s)", function, where);
    else
        snprintf(place.text, sizeof place.text, "%s%s", function,
                 *function || *where ? where : "(unknown)");
    return place;
}
