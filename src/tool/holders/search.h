/* Answers the recorder's question: what keeps these blocks of C and C++? Bad debug information can
 * crash it, and it keeps what it has read for good, so it belongs in a process of its own. */
#pragma once

#include "tool/base/memory.h"
#include "tool/holders/images.h"

/* `address` is that of a native_question in the program. Returns a native_answer, to be freed. */
struct text search_answer(struct images *images, uint64_t address);
