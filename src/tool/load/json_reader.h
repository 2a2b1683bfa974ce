/* Loads a stored JSON report into the model. docs/formats.md says what is accepted. */
#pragma once

#include "tool/model/model.h"

/* One line without a newline, that names the file and the cause. It may quote the file's text, so
 * print it as any user's text is printed. */
struct read_error {
    char message[4608];
};

/* Returns a report with its stored conclusions, yet to be classified, for the caller to pass to
 * report_free; or NULL, and fills in `error`. `path` may be a pipe, and "-" is standard input.
 * Every index in the report is valid. A field that is absent is unknown. */
struct report *json_read_report(const char *path, struct read_error *error);
