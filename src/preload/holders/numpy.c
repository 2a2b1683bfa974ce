#include "preload/holders/numpy.h"

enum { OBJECT_TYPE_NUMBER = 17, IS_CONTIGUOUS = 3, OWNS_DATA = 4 };

/* The starts of PyArray_Descr and PyArrayObject, which are the same in NumPy 1 and 2. */
struct data_type {
    struct py_object head;
    void *scalar_type;
    char kind, letter, byte_order, flags;
    int number;
};

struct array {
    struct py_object head;
    py_ref *items;
    int dimension_count;
    const ssize_t *dimensions, *strides;
    py_ref base;
    const struct data_type *type;
    int flags;
};

bool numpy_holds_objects(py_ref array) {
    const struct data_type *type = ((const struct array *)array)->type;
    return type && type->kind == 'O' && type->number == OBJECT_TYPE_NUMBER;
}

void numpy_traverse(py_ref array, py_visitor *visit, void *context) {
    const struct array *own = (const struct array *)array;
    if (!numpy_holds_objects(array) || visit(own->base, context) || !own->items ||
        !(own->flags & OWNS_DATA) || !(own->flags & IS_CONTIGUOUS))
        return;
    ssize_t count = 1;
    for (int i = 0; i < own->dimension_count; i++)
        count *= own->dimensions[i];
    for (ssize_t i = 0; i < count && !visit(own->items[i], context); i++)
        continue;
}
