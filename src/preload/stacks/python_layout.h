/* Where each version of CPython keeps what a stack is made of, as byte offsets on a 64-bit machine.
 * tests/preload/stacks/programs/python/layout_check.c compares a row with that version's headers.
 */
#pragma once

#include <stddef.h>

/* The same in every version. */
enum {
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_LENGTH = 16, /* of a string or bytes */
    PYTHON_OBJECT_HASH = 24,   /* likewise, once it has been computed */
    PYTHON_TYPE_BASIC_SIZE = 32,
    PYTHON_TYPE_DESTRUCTOR = 48,
    PYTHON_BYTES_DATA = 32,
    PYTHON_STRING_STATE = 32,
    PYTHON_STRING_IS_INTERNED = 3,
    PYTHON_STRING_WIDTH_SHIFT = 2,
    PYTHON_STRING_WIDTH_MASK = 7,
    PYTHON_STRING_IS_COMPACT = 1 << 5,
    PYTHON_STRING_IS_ASCII = 1 << 6,
    PYTHON_GC_HEAD_SIZE = 16, /* two links, just before an object that the collector tracks */
    PYTHON_GC_LINK_FLAGS = 3,
    PYTHON_GC_GENERATIONS = 3,
    PYTHON_GC_GENERATION_SIZE = 24, /* the head of its list, a threshold and a count */
    PYTHON_GC_GENERATION_COUNT = 20,
    PYTHON_FIRST_SHIM_OWNER = 3, /* from 3.12: the frame marks a call from C, and runs nothing */
};

/* A field that a version doesn't have, or that isn't read there, is 0. */
struct python_layout {
    int minor;
    size_t thread_frame;
    size_t cframe_frame; /* in 3.11 and 3.12, `thread_frame` leads to a struct that holds this */
    size_t frame_previous, frame_code, frame_instruction, frame_is_entry, frame_owner;
    size_t code_size; /* of its fixed part; from 3.11 the bytecode follows */
    size_t code_file, code_name, code_lines, code_first_line, code_version;
    size_t ascii_data, wide_data;
    size_t frame_locals;
    size_t code_constants; /* its names follow */
    size_t code_stack_size;
};

/* clang-format off */
static const struct python_layout python_layouts[] = {
    /*   thread  frame                code                          string   locals constants, stack */
    { 8, 24, 0,  24, 32, 104,  0,  0, 176, 104, 112, 120, 40,  0,   48, 72, 360,   56, 32},
    { 9, 24, 0,  24, 32, 104,  0,  0, 176, 104, 112, 120, 40,  0,   48, 72, 360,   56, 32},
    {10, 24, 0,  24, 32,  96,  0,  0, 176, 104, 112, 120, 40,  0,   48, 72, 352,   56, 32},
    {11, 56, 8,  48, 32,  56, 68,  0, 184, 112, 120, 136, 72,  0,   48, 72,  72,   24, 68},
    {12, 56, 0,   8,  0,  56,  0, 70, 192, 112, 120, 136, 68, 92,   40, 56,  72,   24, 64},
    {13, 72, 0,   8,  0,  56,  0, 70, 200, 112, 120, 136, 68, 92,   40, 56,  72,   24, 64},
    {14, 72, 0,   8,  0,  56,  0, 74, 208, 112, 120, 136, 68, 92,   40, 56,  80,   24, 64},
    {15, 72, 0,   8,  0,  56,  0, 74, 208, 112, 120, 136, 68, 92,   40, 56,  80,   24, 64},
};
/* clang-format on */

static inline const struct python_layout *python_layout_of(long minor) {
    for (size_t i = 0; i < sizeof python_layouts / sizeof *python_layouts; i++)
        if (python_layouts[i].minor == minor)
            return &python_layouts[i];
    return NULL;
}
