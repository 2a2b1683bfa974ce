/* Suppression files. There are two forms of rule:
 *
 *     leak:PATTERN
 *     site kind=buffer bytes=8192 count=2 size=4096 lines=12,40: ^make$ @ ^a.c$ <- ^main$ @ ^a.c$
 *
 * The first is LeakSanitizer's, and covers every site with a frame that matches. The second covers
 * one call site, by the whole chain of the user's own frames and by its holders, up to a budget.
 * docs/ci.md describes both. */
#pragma once

#include "tool/model/model.h"

#include <stdio.h>

struct suppressions;

/* Never fails: a file that cannot be read, and each line that cannot be understood, becomes a
 * problem, and the other lines still apply. A NULL path gives NULL, which every function here takes
 * as no rules. */
struct suppressions *suppressions_load(const char *path);
void suppressions_free(struct suppressions *suppressions);

/* Sentences that name the file and the line. They are raw bytes, as a report's strings are. */
struct text_list suppressions_problems(const struct suppressions *suppressions);

/* Marks the sites and findings that the rules cover, lists the unused rules, and adds the problems
 * to the report's remarks. Call it once, on a classified report. It classifies the report again. */
void suppressions_apply(const struct suppressions *suppressions, struct report *report);

/* Writes a `site` rule for each call site that would fail either check of the gate in one of the
 * reports, and is not suppressed there. Returns how many. */
size_t suppressions_write(FILE *out, struct report *const *reports, size_t report_count);
