/* The moments at which a framework can be hooked. pools/ defines these functions. */
#pragma once

#include <stdbool.h>

/* For when the program starts a GPU API: its frameworks are loaded by then. */
void frameworks_survey(void);

/* Whether the answer of dlsym for this name should go through frameworks_wrap. Safe before any
 * constructor has run. */
bool frameworks_want(const char *name);
void *frameworks_wrap(const char *name, void *found);
