#include "tool/watch/path_pattern.h"

#include "tool/base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* `text` follows a '%'. Returns how much of it the placeholder takes, or 0 if there is none. */
static size_t put_variable(FILE *out, const char *text, char **problem) {
    const char *end = text[1] == '{' ? strchr(text, '}') : NULL;
    if (!end)
        return 0;
    char *name = memory_format("%.*s", (int)(end - text - 2), text + 2);
    const char *value = getenv(name);
    if (value)
        fputs(value, out);
    else if (problem && !*problem)
        *problem = memory_format("the variable %s is not set, so it is left out", name);
    free(name);
    return (size_t)(end - text) + 1;
}

static size_t put_placeholder(FILE *out, const char *text, const struct path_values *values,
                              char **problem) {
    switch (*text) {
    case 'p':
        fprintf(out, "%d", values->pid);
        return 1;
    case 'h':
        fputs(values->host, out);
        return 1;
    case 'r':
        fprintf(out, "%d", values->rank < 0 ? 0 : values->rank);
        return 1;
    case 'n':
        fprintf(out, "%u", values->number);
        return 1;
    case '%':
        fputc('%', out);
        return 1;
    case 'q':
        return put_variable(out, text, problem);
    default:
        return 0;
    }
}

char *path_expand(const char *pattern, const struct path_values *values, char **problem) {
    char *path = NULL;
    FILE *out = memory_stream(&path, NULL);
    for (const char *at = pattern; *at; at++) {
        size_t taken = *at == '%' ? put_placeholder(out, at + 1, values, problem) : 0;
        if (!taken)
            fputc(*at, out);
        if (!taken && *at == '%' && problem && !*problem)
            *problem = memory_format(
                "%.2s is none of %%p, %%h, %%r, %%n, %%q{VARIABLE} and %%%%, so it stays as it is",
                at);
        at += taken;
    }
    fclose(out);
    return path;
}
