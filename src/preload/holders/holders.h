/* Finds what keeps blocks alive, unless GPULEAK_HOLDERS is 0. */
#pragma once

#include "preload/holders/schedule.h"

/* For when Python imports a framework, with the GIL. The search gets ready by itself at a program's
 * first block, but by then it has missed the names in the code that has already ended. */
void holders_prepare_python(void);

/* For _exit, which frees no Python object. If the interpreter has called it, this finds which
 * blocks Python still holds. */
void holders_search_at_quit(const void *caller);
