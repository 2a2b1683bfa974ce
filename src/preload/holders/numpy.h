/* NumPy hides the items of an array of objects from the collector. These read them, for an object
 * of ROLE_NUMPY. */
#pragma once

#include "preload/stacks/python_api.h"

bool numpy_holds_objects(py_ref array);

/* The address of the memory that it borrows from another object, such as a pinned block; or 0. */
uint64_t numpy_borrowed_address(py_ref array);

/* Its items, if they are its own and are integers of 64 bits; or else none. */
const uint64_t *numpy_words(py_ref array, size_t *count);

/* As a type's `traverse`. A view leads to the array that owns its items. */
void numpy_traverse(py_ref array, py_visitor *visit, void *context);
