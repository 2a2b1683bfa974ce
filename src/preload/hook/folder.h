/* Lists a folder without readdir, since a hook or an exit may have interrupted malloc. */
#pragma once

#include <stdbool.h>

/* Visits each entry whose name does not start with a dot. It stops, and returns true, when `visit`
 * does. `folder` is a descriptor. */
bool folder_visit(const char *path, bool (*visit)(int folder, const char *name, void *context),
                  void *context);
