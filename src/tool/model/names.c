#include "tool/model/names.h"

#include <stdio.h>
#include <string.h>

const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool matches(const char *text, size_t text_length, const char *mark, size_t length) {
    bool at_start = mark[0] == '^';
    bool at_end = mark[length - 1] == '$';
    mark += at_start;
    length -= at_start + at_end;
    if (length > text_length || (at_start && at_end && length != text_length))
        return false;
    if (at_start || at_end)
        return memcmp(at_start ? text : text + text_length - length, mark, length) == 0;
    return memmem(text, text_length, mark, length) != NULL;
}

bool has_mark(const char *text, const char *marks) {
    size_t text_length = strlen(text);
    while (marks && *marks) {
        size_t length = strcspn(marks, "|");
        if (matches(text, text_length, marks, length))
            return true;
        marks += length + (marks[length] == '|');
    }
    return false;
}

/* What follows the bracket at `text` and its partner. */
static const char *after_brackets(const char *text) {
    int depth = 0;
    do {
        depth += strchr("<([", *text) != NULL;
        depth -= strchr(">)]", *text) != NULL;
    } while (*++text && depth > 0);
    return text;
}

/* The length of a part of a name whose brackets and spaces are to be kept, or else 1. */
static size_t literal_length(const char *text) {
    static const char *const literals[] = {"(anonymous namespace)", "operator()", "operator[]",
                                           "operator "};
    for (size_t i = 0; i < sizeof literals / sizeof *literals; i++)
        if (starts_with(text, literals[i]))
            return strlen(literals[i]);
    if (starts_with(text, "operator"))
        return strlen("operator") + strspn(text + strlen("operator"), "<>=-");
    return 1;
}

static bool is_clone_suffix(const char *text) {
    return *text == '.' && has_mark(text, "^.cold|^.constprop|^.isra|^.lto_priv|^.part|^.llvm");
}

struct short_name short_function_name(const struct frame *frame) {
    struct short_name name = {{0}};
    const char *text = frame->function;
    size_t length = 0;
    bool after_parameters = false;
    while (frame->language == LANGUAGE_NATIVE && *text && !is_clone_suffix(text)) {
        size_t step = literal_length(text);
        if (step == 1 && strchr("<([", *text)) {
            after_parameters |= *text == '(';
            text = after_brackets(text);
        } else if (*text == ' ' && (after_parameters || text[1] == '[')) {
            if (!starts_with(text, " const::"))
                break;
            text += strlen(" const");
        } else if (*text == ' ') {
            length = text[1] == '<' ? length : 0;
            text++;
        } else if (length + step < sizeof name.text) {
            memcpy(name.text + length, text, step);
            length += step;
            text += step;
        } else {
            break;
        }
    }
    name.text[length] = '\0';
    if (!length)
        snprintf(name.text, sizeof name.text, "%s", frame->function);
    return name;
}
