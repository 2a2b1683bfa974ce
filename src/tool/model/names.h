/* Reading the names of functions and files. */
#pragma once

#include "tool/model/model.h"

struct short_name {
    char text[256];
};

/* A function's name without its return type, template arguments, parameters and clone suffix:
 * `void ns::Grid<float>::fill(int) [clone .cold]` gives `ns::Grid::fill`. */
struct short_name short_function_name(const struct frame *frame);

/* What follows the last slash. */
const char *base_name(const char *path);

bool starts_with(const char *text, const char *prefix);

/* Whether `text` contains one of the marks in a list such as "^/usr/|/lib/|.so$". A mark that
 * begins with ^ must start the text, and one that ends with $ must end it. NULL is an empty list.
 */
bool has_mark(const char *text, const char *marks);
