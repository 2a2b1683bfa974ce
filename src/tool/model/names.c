#include "tool/model/names.h"

#include "shared/pile.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* What follows the bracket at `text` and its partner. */
static const char *after_brackets(const char *text) {
    int depth = 0;
    do {
        depth += strchr("<([", *text) != NULL;
        depth -= strchr(">)]", *text) != NULL;
        text += 1 + (depth > 0 ? strcspn(text + 1, "<([>)]") : 0);
    } while (*text && depth > 0);
    return text;
}

/* The length of a part of a name whose brackets and spaces are to be kept, or else 1. */
static size_t literal_length(const char *text) {
    static const char *const literals[] = {"(anonymous namespace)", "operator()", "operator[]",
                                           "operator "};
    if (*text != '(' && *text != 'o')
        return 1;
    for (size_t i = 0; i < sizeof literals / sizeof *literals; i++)
        if (starts_with(text, literals[i]))
            return strlen(literals[i]);
    if (starts_with(text, "operator"))
        return strlen("operator") + strspn(text + strlen("operator"), "<>=-");
    return 1;
}

static bool is_clone_suffix(const char *text) {
    return *text == '.' && matches_any(text, PATTERNS("^.cold", "^.constprop", "^.isra",
                                                      "^.lto_priv", "^.part", "^.llvm"));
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

struct short_name shown_function_name(const struct frame *frame) {
    struct short_name name = short_function_name(frame);
    if (frame->qualified_name && *frame->qualified_name)
        snprintf(name.text, sizeof name.text, "%s", frame->qualified_name);
    return name;
}

bool frame_is_cell(const struct frame *frame) {
    return frame->language == LANGUAGE_PYTHON && starts_with(frame->file, "In [");
}

const char *line_separator(const struct frame *frame) {
    return frame_is_cell(frame) ? ", line " : ":";
}

static bool path_matches(const char *pattern, const char *path) {
    const char *package = strstr(path, "-packages/");
    if (strchr(pattern, '/'))
        return pattern_matches(pattern, path);
    return pattern_matches(pattern, package ? package + strlen("-packages/") : base_name(path));
}

bool frame_is_mine(const struct frame *frame, const char *patterns) {
    for (const char *at = patterns; at && *(at += strspn(at, ", ")); at += strcspn(at, ",")) {
        char pattern[PATH_MAX];
        snprintf(pattern, sizeof pattern, "%.*s", (int)strcspn(at, ","), at);
        if (path_matches(pattern, frame->file) || path_matches(pattern, frame->module))
            return true;
    }
    return false;
}

int innermost_user_frame(const struct stack *stack) {
    int found = -1;
    for (size_t i = 0; i < stack->count; i++) {
        if (stack->frames[i].is_user && stack->frames[i].line)
            return (int)i;
        if (stack->frames[i].is_user && found < 0)
            found = (int)i;
    }
    return found;
}

bool stack_has_line_of(const struct stack *stack, const struct frame *caller) {
    for (const struct frame *frame = stack->frames; frame < stack->frames + stack->count; frame++)
        if (frame->line == caller->line && strcmp(frame->file, caller->file) == 0)
            return true;
    return false;
}

bool stack_recurs(const struct stack *stack, size_t index) {
    const struct frame *frame = &stack->frames[index];
    bool recurs = index && *frame->function && strcmp(frame->function, frame[-1].function) == 0;
    for (const struct frame *inner = stack->frames; !recurs && inner < frame; inner++)
        recurs = inner->line == frame->line && key_with_frame(0, inner) == key_with_frame(0, frame);
    return recurs;
}

uint64_t key_with_frame(uint64_t key, const struct frame *frame) {
    key = key_with_text(key, frame->function);
    if (frame->line)
        return key_with_number(key_with_text(key, base_name(frame->file)), frame->line);
    if (!frame->in_program)
        key = key_with_text(key, base_name(frame->module));
    return frame->is_user || !*frame->function ? key_with_number(key, frame->offset) : key;
}

uint64_t key_with_stack(uint64_t key, const struct stack *stack) {
    for (size_t i = 0; i < stack->count; i++)
        key = key_with_frame(key, &stack->frames[i]);
    return key;
}

bool pattern_matches_frame(const char *pattern, const struct frame *frame) {
    return pattern_matches(pattern, frame->function) || pattern_matches(pattern, frame->file) ||
           pattern_matches(pattern, frame->module);
}

bool frame_is_generated(const struct frame *frame) {
    return frame_is_cell(frame) || (frame->language == LANGUAGE_PYTHON &&
                                    script_is_generated(frame->file, strlen(frame->file)));
}
