#include "tool/base/suggest.h"

#include "shared/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define VARIABLE_PREFIX "GPULEAK_"

enum { LONGEST_NAME = 64, SHORTEST_PART = 3 };

static void normalise(char plain[LONGEST_NAME + 1], const char *name) {
    size_t length = 0;
    for (; name[length] && length < LONGEST_NAME; length++)
        plain[length] = (char)(name[length] == '_' ? '-' : tolower((unsigned char)name[length]));
    plain[length] = '\0';
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Insertions, deletions, replacements and swaps of neighbours each count 1. */
static size_t edit_distance(const char *a, const char *b) {
    unsigned char cost[LONGEST_NAME + 1][LONGEST_NAME + 1];
    size_t rows = strlen(a);
    size_t columns = strlen(b);
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i && j) {
                best = smaller(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = smaller(best, cost[i - 1][j - 1] + (size_t)(a[i - 1] != b[j - 1]));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = smaller(best, (size_t)cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[rows][columns];
}

void suggestion_consider(struct suggestion *suggestion, const char *name) {
    char typed[LONGEST_NAME + 1];
    char known[LONGEST_NAME + 1];
    normalise(typed, suggestion->typed);
    normalise(known, name);
    size_t distance = edit_distance(typed, known);
    bool is_slip = distance <= (strlen(known) + 2) / 3;
    bool is_part = smaller(strlen(typed), strlen(known)) >= SHORTEST_PART &&
                   (strstr(known, typed) || strstr(typed, known));
    if ((is_slip || is_part) && (!suggestion->nearest || distance < suggestion->distance)) {
        suggestion->nearest = name;
        suggestion->distance = distance;
    }
}

static void check_variable(const char *name, variable_complaint *complain, void *context) {
    const size_t prefix = strlen(VARIABLE_PREFIX);
    struct suggestion suggestion = {.typed = name + prefix};
    for (const struct option_spec *spec = option_specs; spec->variable; spec++) {
        if (strcmp(name, spec->variable) == 0)
            return;
        suggestion_consider(&suggestion, spec->variable + prefix);
    }
    char text[4 * LONGEST_NAME];
    if (suggestion.nearest)
        snprintf(text, sizeof text, "unknown variable %s; did you mean " VARIABLE_PREFIX "%s?",
                 name, suggestion.nearest);
    else
        snprintf(text, sizeof text, "unknown variable %s; `gpuleak run --help` lists them", name);
    complain(text, context);
}

void find_unknown_variables(variable_complaint *complain, void *context) {
    if (getenv(OPTION_RUN_FOLDER))
        return;
    for (char **entry = environ; *entry; entry++) {
        if (strncasecmp(*entry, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) != 0)
            continue;
        char name[LONGEST_NAME + 1] = "";
        for (size_t i = 0; i < LONGEST_NAME && (*entry)[i] && (*entry)[i] != '='; i++)
            name[i] = isgraph((unsigned char)(*entry)[i]) ? (*entry)[i] : '?';
        check_variable(name, complain, context);
    }
}

static void print_complaint(const char *complaint, void *out) {
    fprintf(out, "gpuleak: %s\n", complaint);
}

void complain_of_unknown_variables(FILE *out) {
    find_unknown_variables(print_complaint, out);
}
