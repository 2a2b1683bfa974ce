/* Loads a stored JSON report into the model. docs/formats.md says what is accepted. */
#pragma once

#include "tool/model/model.h"

/* One line without a newline, that names the file and the cause. It may quote the file's text, so
 * print it as any user's text is printed. */
struct read_error {
    char message[4608];
};

/* Returns a report that is ready to render, for the caller to pass to report_free; or NULL, and
 * fills in `error`. `path` may be a pipe, and "-" is standard input. Every index in the report is
 * valid. What a report with only the contract's fields lacks is derived from those. */
struct report *json_read_report(const char *path, struct read_error *error);
