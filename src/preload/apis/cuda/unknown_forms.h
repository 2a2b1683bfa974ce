/* Forms of a wrapped call that are newer than our headers. A runtime looks all of them up as it
 * starts, and seldom calls one, so each is a blind spot only from its first call. */
#pragma once

/* What to give the program in place of `real`. `name` must last. */
void *cuda_unknown_form(const char *name, int version, void *real);
