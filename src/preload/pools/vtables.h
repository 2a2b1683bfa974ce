/* Finds and changes the virtual functions of a loaded C++ class. */
#pragma once

#include "preload/base/patch.h"

#include <stdbool.h>
#include <stddef.h>

/* The name that RTTI gives to the class of a polymorphic object; "" for any other address. */
const char *vtable_class_of(const void *object);

/* The vtable of the class with this mangled name, in the module that holds `inside`; or NULL. */
void **vtable_find(const void *inside, const char *class_name);

/* The number of its functions. */
size_t vtable_size(void *const *vtable);

/* Returns false if it has no such function, or cannot be written. */
bool vtable_replace(void **vtable, void *function, void *replacement);

/* Puts `replacement` in every vtable of its module that has `function`. Returns whether there was
 * any. */
bool vtable_replace_all(void *function, void *replacement);
