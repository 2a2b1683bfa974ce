/* Tells a report that this run has written from one that an earlier run left. */
#pragma once

#include "tool/watch/program.h"

/* When the run began, by CLOCK_REALTIME: at the start of the program's outermost ancestor that was
 * itself started with this variable as we have it. That is a script or a launcher when the variable
 * was given to it, and the program itself when it was run by hand. The kernel gives that time only
 * to a tick, and this is the end of that tick. */
int64_t run_start_ns(const struct program *program, const char *variable);
