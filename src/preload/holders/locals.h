/* Reads the locals of Python's frames from their slots. Asking for f_locals instead would keep
 * deleted ones alive. All but the last function need the GIL. */
#pragma once

#include "preload/stacks/python_api.h"

typedef void local_visitor(const char *function, const char *name, py_ref value, void *context);

enum whose_code { CODE_OF_USER, CODE_OF_GPULEAK, CODE_OF_LIBRARY, CODE_OF_ANYONE };

/* By the name of its file. */
enum whose_code whose_code(const char *file);

/* Those of every thread's frames that run such code, the outermost frame first. Returns false if
 * they cannot be read. */
bool locals_of_running_frames(enum whose_code whose, local_visitor *visit, void *context);
void code_of_running_frames(void (*visit)(py_ref code));

void locals_of_frame(py_ref frame, local_visitor *visit, void *context);

/* The running function that has the object among the operands of an expression; or "". */
const char *function_that_builds(py_ref object);

/* The address of `self` in the calling thread's innermost method of this name; or 0. It needs no
 * GIL, and so the address is only to be compared. */
uint64_t receiver_of_running(const char *method);
