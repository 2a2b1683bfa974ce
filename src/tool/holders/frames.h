/* Unwinds a thread of the program, with the registers that each of its frames had. */
#pragma once

#include "tool/holders/images.h"

struct stack_frame {
    struct image *image;
    struct native_registers registers; /* its pc lies inside the call */
    uint64_t cfa;
};

enum { MOST_FRAMES = 256 };

/* Innermost first. Returns how many there are, and whether the last is the thread's first. */
size_t frames_unwind(struct images *images, struct native_registers registers,
                     struct stack_frame frames[MOST_FRAMES], bool *is_whole);
