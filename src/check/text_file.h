/* Reads a small text file, however an editor or a shell saved it. */
#pragma once

#include "analysis/model.h"

enum { TEXT_FILE_MAX_BYTES = 16 << 20 };

/* Gives the content in the report's arena, ended by a NUL and holding none. UTF-16, with or without
 * a byte order mark, becomes UTF-8; other bytes stay as they are. Returns NULL, or why it failed.
 */
const char *text_file_read(struct report *memory, const char *path, char **text);
