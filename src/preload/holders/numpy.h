/* NumPy hides the items of an array of objects from the collector. These read them, for an object
 * of ROLE_NUMPY. */
#pragma once

#include "preload/stacks/python_api.h"

bool numpy_holds_objects(py_ref array);

/* As a type's `traverse`. A view leads to the array that owns its items. */
void numpy_traverse(py_ref array, py_visitor *visit, void *context);
