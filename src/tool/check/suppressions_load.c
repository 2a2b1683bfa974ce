/* From a suppression file to its rules. */
#include "tool/base/saved_text.h"
#include "tool/base/suggest.h"
#include "tool/check/rules.h"
#include "tool/check/suppressions.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PROBLEMS = 10, MAX_FILE_MIB = 16 };

/* Pasted text brings no-break and zero-width spaces, and joined files a byte order mark. */
static void simplify_spaces(char *text) {
    static const char *const odd_spaces[] = {"\t",       "\v",           "\f",
                                             "\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf"};
    char *out = text;
    while (*text) {
        size_t length = 0;
        for (size_t i = 0; i < sizeof odd_spaces / sizeof *odd_spaces && !length; i++)
            if (strncmp(text, odd_spaces[i], strlen(odd_spaces[i])) == 0)
                length = strlen(odd_spaces[i]);
        *out++ = (char)(length ? ' ' : *text);
        text += length ? length : 1;
    }
    *out = '\0';
}

static char *trim(char *text) {
    text += strspn(text, " ");
    for (char *end = strchr(text, '\0'); end > text && end[-1] == ' '; end--)
        end[-1] = '\0';
    return text;
}

/* A # inside a word starts no comment: C++ calls a lambda {lambda()#1}. */
static char *without_comment(char *line) {
    char *comment = *line == '#' ? line : strstr(line, " #");
    if (comment)
        *comment = '\0';
    return trim(line);
}

/* Cuts off the first line, which ends with LF, CRLF or CR. */
static char *take_line(char **rest) {
    char *line = *rest;
    char *end = line + strcspn(line, "\r\n");
    *rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    return line;
}

static bool parse_number(const char *text, uint64_t *number) {
    char *end = NULL;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end;
}

static const char *with_suggestion(struct report *memory, const char *what,
                                   struct suggestion suggestion) {
    if (!suggestion.nearest)
        return report_format(memory, "unknown %s \"%.40s\"", what, suggestion.typed);
    return report_format(memory, "unknown %s \"%.40s\"; did you mean \"%s\"?", what,
                         suggestion.typed, suggestion.nearest);
}

/* Each parse_ function returns NULL, or what is wrong. */
static const char *parse_kind(struct report *memory, struct rule *rule, const char *name) {
    struct suggestion suggestion = {.typed = name};
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        if (strcasecmp(name, kind_names[kind]) == 0) {
            rule->kind = kind;
            return NULL;
        }
        suggestion_consider(&suggestion, kind_names[kind]);
    }
    return with_suggestion(memory, "kind", suggestion);
}

static const char *parse_lines(struct report *memory, struct rule *rule, char *list) {
    while (list) {
        rule->lines = report_grow(memory, rule->lines, rule->line_count, sizeof *rule->lines);
        if (!parse_number(strsep(&list, ","), &rule->lines[rule->line_count++]))
            return "lines= takes numbers with commas between them";
    }
    return NULL;
}

static const char *parse_holders(struct report *memory, struct rule *rule, char *list) {
    while (list) {
        const char *name = strsep(&list, ",");
        if (!*name)
            return "holder= takes names with commas between them";
        report_add_text(memory, &rule->holders, report_format(memory, "^%s$", name));
    }
    return NULL;
}

static const char *parse_setting(struct report *memory, struct rule *rule, char *value) {
    const char *name = strsep(&value, "=");
    if (value && strcasecmp(name, "kind") == 0)
        return parse_kind(memory, rule, value);
    if (value && strcasecmp(name, "lines") == 0)
        return parse_lines(memory, rule, value);
    if (value && strcasecmp(name, "holder") == 0)
        return parse_holders(memory, rule, value);
    if (value && strcasecmp(name, "size") == 0)
        return parse_number(value, &rule->size) ? NULL : "size= takes a number of bytes";
    bool is_bytes = strcasecmp(name, "bytes") == 0;
    if (value && (is_bytes || strcasecmp(name, "count") == 0)) {
        rule->has_budget = true;
        return parse_number(value, is_bytes ? &rule->budget.bytes : &rule->budget.count)
                   ? NULL
                   : "bytes= and count= take a number";
    }
    return report_format(
        memory, "expected kind=, holder=, bytes=, count=, size= or lines=, not \"%.40s\"", name);
}

static const char *add_pattern(struct report *memory, struct rule *rule, char *pattern) {
    pattern = trim(pattern);
    const char *core = pattern + (*pattern == '^');
    if (!*core || strcmp(core, "$") == 0)
        return "the pattern is empty";
    report_add_text(memory, &rule->patterns, pattern);
    return NULL;
}

/* An arrow follows a space: C++ has names such as Shift<-1>. */
static const char *parse_site(struct report *memory, struct rule *rule, char *settings,
                              char *chain) {
    const char *error = NULL;
    rule->is_site = true;
    while (settings && !error) {
        char *setting = strsep(&settings, " ");
        error = *setting ? parse_setting(memory, rule, setting) : NULL;
    }
    while (chain && !error) {
        char *arrow = strstr(chain, " " RULE_ARROW);
        if (arrow)
            *arrow = '\0';
        rule->takes_any_callers =
            !arrow && rule->patterns.count && strcmp(trim(chain), RULE_ANY_CALLERS) == 0;
        if (rule->takes_any_callers)
            break;
        char *file = strstr(chain, RULE_FILE);
        if (file)
            *file = '\0';
        report_add_text(memory, &rule->files, file ? trim(file + strlen(RULE_FILE)) : "");
        error = add_pattern(memory, rule, chain);
        chain = arrow ? arrow + strlen(" " RULE_ARROW) : NULL;
    }
    return error;
}

static const char *parse_rule(struct report *memory, struct rule *rule, char *line) {
    char *head = trim(strsep(&line, ":"));
    struct suggestion keyword = {.typed = strsep(&head, " ")};
    if (line && strcasecmp(keyword.typed, "site") == 0)
        return parse_site(memory, rule, head, line);
    if (line && !head && strcasecmp(keyword.typed, "leak") == 0)
        return add_pattern(memory, rule, line);
    suggestion_consider(&keyword, "leak");
    suggestion_consider(&keyword, "site");
    if (line && !head && keyword.nearest)
        return with_suggestion(memory, "keyword", keyword);
    return report_format(memory, "expected leak:PATTERN, not \"%.60s\"", rule->text);
}

static void parse_file(struct suppressions *file, char *text) {
    struct report *memory = file->memory;
    size_t bad_lines = 0;
    simplify_spaces(text);
    for (size_t number = 1; *text; number++) {
        char *line = without_comment(take_line(&text));
        if (!*line)
            continue;
        struct rule rule = {.text = report_text(memory, line, strlen(line)),
                            .line_number = number,
                            .kind = ANY_KIND,
                            .budget = {UINT64_MAX, UINT64_MAX}};
        const char *error = parse_rule(memory, &rule, line);
        if (!error) {
            file->rules = report_grow(memory, file->rules, file->rule_count, sizeof rule);
            file->rules[file->rule_count++] = rule;
        } else if (++bad_lines <= MAX_PROBLEMS) {
            report_add_text(memory, &file->problems,
                            report_format(memory, "%s:%zu: %s", file->path, number, error));
        } else {
            report_add_text(memory, &file->problems,
                            report_format(memory,
                                          "%s:%zu: too many bad lines; the rest is not read",
                                          file->path, number));
            return;
        }
    }
}

/* Returns NULL, or why the file as a whole is of no use. */
static const char *read_and_parse(struct suppressions *file) {
    if (strcmp(file->path, "-") == 0)
        return "each process reads them anew, so they must be in a file";
    struct text saved;
    int error = saved_text_load(&saved, file->path, (size_t)MAX_FILE_MIB << 20);
    if (error == EFBIG)
        return report_format(file->memory, "it is larger than %d MiB", MAX_FILE_MIB);
    if (error)
        return strerror(error);
    char *text = memcpy(report_alloc(file->memory, saved.size + 1, 1), saved.bytes, saved.size);
    bool is_text = strlen(text) == saved.size;
    free(saved.bytes);
    if (is_text)
        parse_file(file, text);
    return is_text ? NULL : "it is not text in UTF-8, or in UTF-16 with a byte order mark";
}

struct suppressions *suppressions_load(const char *path) {
    if (!path)
        return NULL;
    struct report *memory = report_new();
    struct suppressions *file = report_alloc(memory, 1, sizeof *file);
    file->memory = memory;
    file->path = report_text(memory, path, strlen(path));
    const char *error = read_and_parse(file);
    if (error)
        report_add_text(memory, &file->problems,
                        report_format(memory, "cannot read suppressions from %s: %s", path, error));
    return file;
}

void suppressions_free(struct suppressions *suppressions) {
    if (suppressions)
        report_free(suppressions->memory);
}

struct text_list suppressions_problems(const struct suppressions *suppressions) {
    return suppressions ? suppressions->problems : (struct text_list){0};
}
