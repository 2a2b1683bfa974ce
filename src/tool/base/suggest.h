/* "Did you mean": for mistyped commands, flags, keywords and variables. */
#pragma once

#include <stdio.h>

/* Start with only `typed` set, offer each name with suggestion_consider, then read `nearest`. */
struct suggestion {
    const char *typed;
    const char *nearest; /* NULL while no name is near enough to have been meant */
    size_t distance;
};

/* Letter case, and the difference between - and _, count for nothing. */
void suggestion_consider(struct suggestion *suggestion, const char *name);

typedef void variable_complaint(const char *complaint, void *context);

/* Gives a sentence for each GPULEAK_ variable in the environment that means nothing, with the one
 * that was probably meant. Under `gpuleak run`, which has said this once for all its descendants,
 * it finds none. */
void find_unknown_variables(variable_complaint *complain, void *context);

/* Writes each of those as a line. */
void complain_of_unknown_variables(FILE *out);
