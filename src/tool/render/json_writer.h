/* JSON values, written as they come: a report can be far larger than a tree of it should be.
 * All output is ASCII. */
#pragma once

#include "tool/model/json_fields.h"

#include <stdint.h>
#include <stdio.h>

/* Bytes that are not UTF-8 are spelled as the terminal shows them, so names that differ still do.
 */
void json_write_text(FILE *out, const char *text);

/* Writes the value of `field`, which lies in the struct at `holder`. */
void json_write_field(FILE *out, const struct field *field, const void *holder);
