/* One walk of Python's objects, from the names that the user knows to the blocks that they keep. It
 * runs no Python code, starts no collection, and leaves every reference count as it was. Its time
 * is linear in the references that it follows.
 *
 * It follows tp_traverse breadth first: from the main module and the running frames, then the
 * garbage among the newest objects, other modules, and what no name leads to. Where known classes
 * leave a pile unexplained, a second walk looks for addresses in integers and native objects. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Needs the GIL, and no error may be set. It stores what it finds in the ledger. It stops once the
 * piles are explained, unless `explains_all`. With a `since_serial`, it looks everywhere for each
 * block that was made since. Returns whether it saw all that it wanted to within `limit_ns`. */
bool walk_python(bool explains_all, uint64_t since_serial, uint64_t limit_ns);

/* The same, only from the user's names and the running frames. It also names the timeline's layers
 * and shapes. What it finds explains the peak, and has no part in a verdict. */
void walk_python_for_peak(uint64_t limit_ns);
