/* Earlier releases stored a holder's path as text alone. */
#pragma once

#include "tool/model/model.h"

/* Gives each such holder its root and its steps. */
void json_migrate_paths(struct report *report);
