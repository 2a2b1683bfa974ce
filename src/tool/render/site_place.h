/* Where a site is, in few words: for the outputs that have no room for its whole stack. */
#pragma once

#include "tool/model/model.h"

/* The line to fix, else the innermost frame with a name, else the innermost. For a site with no
 * stack, an empty frame. */
const struct frame *site_main_frame(const struct site *site);

/* Returned by value, as a `struct figure` is. It is the user's raw text, and may have been cut. */
struct place {
    char text[400];
};

/* "grab (camera.c:42)", "grab (libcamera.so)" or "libcamera.so+0x1f00". A long C++ name's
 * parameters and template arguments are left out. */
struct place frame_place(const struct frame *frame);
