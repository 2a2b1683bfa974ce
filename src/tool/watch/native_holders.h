/* Answers the program's questions on what keeps the blocks of C and C++. The search runs in a
 * child, which has no access to the ledger, so that its crash or hang costs only the holders. */
#pragma once

#include "tool/watch/program.h"

/* Starts a thread that waits for questions. Call it before any file is opened, which could take the
 * number of a descriptor that was not inherited. */
void native_holders_start(struct program *program);

/* Ends the child, which would otherwise pass to a program that is init. */
void native_holders_stop(void);
