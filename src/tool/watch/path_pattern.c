#include "tool/watch/path_pattern.h"

#include "tool/base/clock.h"
#include "tool/base/memory.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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

/* The two paths differ just where the number stands. */
static char *with_number(const char *first, const char *second, const char *number, bool is_glob) {
    char *path = NULL;
    FILE *out = memory_stream(&path, NULL);
    for (size_t i = 0; first[i]; i++)
        if (first[i] != second[i])
            fputs(number, out);
        else
            fprintf(out, is_glob && strchr("*?[\\", first[i]) ? "\\%c" : "%c", first[i]);
    fclose(out);
    return path;
}

struct file_start {
    char bytes[8];
    int64_t modified_ns; /* 0 for what is no regular file */
};

static struct file_start start_of(const char *path) {
    struct file_start start = {.modified_ns = 0};
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (file) {
        (void)!fread(start.bytes, 1, sizeof start.bytes, file);
        start.modified_ns = ns_of(status.st_mtim);
        fclose(file);
    }
    return start;
}

/* Returns the number that makes `path` of the series, or 0. */
static unsigned long number_of(const char *first, const char *second, const char *path) {
    size_t at = 0;
    while (first[at] == second[at])
        at++;
    unsigned long number = 0;
    for (int length = (int)strspn(path + at, "0123456789"); length && !number; length--) {
        char *digits = memory_format("%.*s", length, path + at);
        char *expected = with_number(first, second, digits, false);
        number = strcmp(expected, path) == 0 ? strtoul(digits, NULL, 10) : 0;
        free(expected);
        free(digits);
    }
    return number;
}

static int by_number(const void *left, const void *right) {
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

char **path_series(const char *first, const char *second) {
    struct file_start model = start_of(first);
    char *pattern = with_number(first, second, "[1-9]*", true);
    glob_t found = {0};
    if (model.modified_ns && strcmp(first, second) != 0 &&
        glob(pattern, GLOB_NOSORT, NULL, &found) == 0)
        qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, by_number);
    char **paths = memory_alloc(found.gl_pathc + 1, sizeof *paths);
    for (size_t i = 0, count = 0; i < found.gl_pathc; i++) {
        unsigned long number = number_of(first, second, found.gl_pathv[i]);
        struct file_start start = start_of(found.gl_pathv[i]);
        bool is_alike = start.modified_ns >= model.modified_ns &&
                        memcmp(start.bytes, model.bytes, sizeof start.bytes) == 0;
        if (number > 1 && (number == count + 2 || is_alike))
            paths[count++] = memory_copy(found.gl_pathv[i]);
    }
    globfree(&found);
    free(pattern);
    return paths;
}
