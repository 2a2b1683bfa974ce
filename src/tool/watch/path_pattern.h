/* The placeholders in an output's path: %p %h %r %n %q{VARIABLE} and %%. */
#pragma once

struct path_values {
    int pid;
    int rank; /* -1 when unknown: a process on its own is rank 0 */
    const char *host;
    unsigned number;
};

/* Returns the path, to be freed. What is not a placeholder stays as it is, and an unset variable
 * is empty. Either sets `*problem`, if `problem` is not NULL, to a sentence to be freed. */
char *path_expand(const char *pattern, const struct path_values *values, char **problem);

/* The files that follow `first` in its series, where `second` is the same pattern with the number
 * 2. The list ends with NULL, and it and each path are to be freed. After a gap that rotation has
 * left, only a newer file that starts as the first one does counts. */
char **path_series(const char *first, const char *second);
