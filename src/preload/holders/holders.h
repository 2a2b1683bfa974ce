/* Finds what keeps blocks alive, unless GPULEAK_HOLDERS is 0. */
#pragma once

/* For when Python imports an extension, with the GIL. From then on its objects are walked when a
 * pile appears or doubles, when memory runs out, for a snapshot, and before the interpreter shuts
 * down. */
void holders_prepare_python(void);

/* For the exit. Finds the globals of C and C++ in which a live handle is stored directly. */
void holders_search_globals(void);
