/* The names of frames, and what tells one frame from another. */
#pragma once

#include "tool/base/key_index.h"
#include "tool/base/pattern.h"
#include "tool/model/model.h"

struct short_name {
    char text[256];
};

/* A function's name without its return type, template arguments, parameters and clone suffix:
 * `void ns::Grid<float>::fill(int) [clone .cold]` gives `ns::Grid::fill`. */
struct short_name short_function_name(const struct frame *frame);

/* The same as a reader wants it: a Python method has its class. */
struct short_name shown_function_name(const struct frame *frame);

/* A notebook's cell has a file such as "In [3]". */
bool frame_is_cell(const struct frame *frame);

/* What stands between the frame's file and its line: `train.py:41`, or `In [3], line 1`. */
const char *line_separator(const struct frame *frame);

/* Whether the frame's file or library matches one of these patterns, which have commas between. One
 * without a slash is for the path inside site-packages, or else for the file's own name. */
bool frame_is_mine(const struct frame *frame, const char *patterns);

/* What follows the last slash. */
const char *base_name(const char *path);

bool starts_with(const char *text, const char *prefix);

/* The innermost of the user's frames that has a line, or else the innermost of them, or else -1. */
int innermost_user_frame(const struct stack *stack);

bool stack_has_line_of(const struct stack *stack, const struct frame *caller);

/* Whether that frame calls its own function, or a frame further in is at the same place. */
bool stack_recurs(const struct stack *stack, size_t index);

/* Adds a frame, or a stack, to a key (see key_index.h) as a reader would tell it from others: by
 * its function, file and line, and only for want of those by its address. */
uint64_t key_with_frame(uint64_t key, const struct frame *frame);
uint64_t key_with_stack(uint64_t key, const struct stack *stack);

/* Whether a pattern matches the frame's function, file or module. */
bool pattern_matches_frame(const char *pattern, const struct frame *frame);

/* Whether the frame runs code that was made while the program ran, such as a notebook's cell. */
bool frame_is_generated(const struct frame *frame);
