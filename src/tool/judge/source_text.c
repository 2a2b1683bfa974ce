#include "tool/judge/source_text.h"

#include "tool/model/names.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_WORD = 128, LONGEST_DESTRUCTOR = 40 };

static size_t word_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] & 0x80)
        length++;
    return length;
}

static bool word_matches(const char *text, const char *const *patterns) {
    char word[LONGEST_WORD];
    snprintf(word, sizeof word, "%.*s", (int)word_length(text), text);
    return matches_any(word, patterns);
}

static const char *after_blanks(const char *text) {
    return text + strspn(text, " \t");
}

static const char *after_brackets(const char *text) {
    int depth = 0;
    do
        depth += (*text == '(' || *text == '[') - (*text == ')' || *text == ']');
    while (*++text && depth > 0);
    return after_blanks(text);
}

/* The first word from here on that is in no string and no comment; or NULL. */
static const char *next_word(const char *text) {
    for (; *text && *text != '#' && !starts_with(text, "//") && !starts_with(text, "/*"); text++) {
        if (word_length(text))
            return text;
        if ((*text == '"' || *text == '\'') && strchr(text + 1, *text))
            text = strchr(text + 1, *text);
    }
    return NULL;
}

/* `text` follows a container's name: .append(x), [key] = x, .get(key).add(x), or += x. */
static bool goes_on_to_fill(const char *text, bool may_assign) {
    const char *const *verbs =
        PATTERNS("^append", "^extend", "^add$", "^addAll$", "^addFirst$", "^addLast$", "^insert",
                 "^push", "^emplace", "^try_emplace$", "^put", "^offer", "^computeIfAbsent$",
                 "^setdefault$", "^enqueue$");
    const char *const *ways_in = PATTERNS("^get$", "^at$", "^back$");
    bool is_item = false;
    for (text = after_blanks(text);;) {
        const char *method = *text == '.' ? text + 1 : starts_with(text, "->") ? text + 2 : NULL;
        if (*text == '[') {
            is_item = true;
            text = after_brackets(text);
        } else if (!method || method[word_length(method)] != '(') {
            return may_assign &&
                   (starts_with(text, "+=") || (is_item && text[0] == '=' && text[1] != '='));
        } else if (word_matches(method, ways_in)) {
            text = after_brackets(method + word_length(method));
        } else {
            return word_matches(method, verbs);
        }
    }
}

/* What follows the name, if that stands here; or NULL. */
static const char *after_name(const char *line, const char *word, const char *name) {
    if (*name == '.' && (word == line || word[-1] != '.'))
        return NULL;
    name += *name == '.';
    return starts_with(word, name) && !word_length(word + strlen(name)) ? word + strlen(name)
                                                                        : NULL;
}

/* `text` follows a dict's name: ["other"], or .get("other"). */
static bool has_other_key(const char *text, const char *key) {
    const char *open = strpbrk(text, "[(");
    return key && open && (open[1] == '"' || open[1] == '\'') &&
           !(starts_with(open + 2, key) && open[2 + strlen(key)] == open[1]);
}

bool line_fills(const char *line, struct container_name container) {
    for (const char *word = line; (word = next_word(word)); word += word_length(word)) {
        const char *rest =
            container.name ? after_name(line, word, container.name) : word + word_length(word);
        if (rest && goes_on_to_fill(rest, container.name) && !has_other_key(rest, container.key))
            return true;
    }
    return false;
}

bool line_starts_definition(const char *line) {
    return matches_any(line, PATTERNS("^def ", "^async def ", "^class ", "^struct ", "^template",
                                      "^public", "^private", "^protected", "^static ", "^void ",
                                      "^int main("));
}

static bool line_releases(const char *line) {
    const char *const *calls = PATTERNS("^cudaFree", "^cuMemFree", "^cuMemRelease$", "^clRelease",
                                        "^clSVMFree$", "Destroy", "Unregister$", "Unload$");
    for (const char *word = line; (word = next_word(word)); word += word_length(word))
        if (starts_with(word, "c") && word_matches(word, calls))
            return true;
    return false;
}

bool source_has_releasing_destructor(struct source source, const char *class) {
    char name[LONGEST_WORD];
    snprintf(name, sizeof name, "~%s(", class);
    for (uint32_t first = 0; first < source.count; first++) {
        const char *line = strstr(source.lines[first], name);
        int depth = 0;
        for (uint32_t i = first; line && i < source.count && i < first + LONGEST_DESTRUCTOR; i++) {
            line = i == first ? line : source.lines[i];
            if (line_releases(line))
                return true;
            for (const char *at = line; *at; at++)
                depth += (*at == '{') - (*at == '}');
            if (depth <= 0 && strpbrk(line, ";}"))
                break;
        }
    }
    return false;
}
