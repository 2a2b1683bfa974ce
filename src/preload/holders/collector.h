/* Python's garbage collector, reached through its own lists. The gc module would run audit hooks
 * and whatever the program has put in its place, and gc.get_objects() takes a reference to every
 * object, which writes to all the pages that a forked worker shares. All of it needs the GIL. */
#pragma once

#include "preload/base/deadline.h"
#include "preload/stacks/python_api.h"

/* Call it first, where a collection would do no harm. Returns false if the lists are not as we know
 * them, and then nothing else here may be used. */
bool collector_find(void);

/* From now on, what the program's own calls of gc.collect() release is marked so. It does nothing
 * until the program has imported that module. */
void collector_watch_calls(void);

/* Until collector_resume is given the result, allocating starts no collection, and does not bring
 * the next one any nearer. */
int collector_pause(void);
void collector_resume(int paused);

/* Each tracked object that is not frozen, the oldest generation first. `visit` must neither make
 * nor free such an object. */
void collector_visit(void (*visit)(py_ref object, void *context), void *context,
                     struct deadline *deadline);

/* The same for so many of the newest. */
void collector_visit_newest(void (*visit)(py_ref object, void *context), void *context,
                            size_t count);
