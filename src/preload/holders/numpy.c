#include "preload/holders/numpy.h"

enum {
    FIRST_WORD_TYPE_NUMBER = 7,
    LAST_WORD_TYPE_NUMBER = 10,
    OBJECT_TYPE_NUMBER = 17,
    IS_CONTIGUOUS = 3,
    OWNS_DATA = 4
};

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

uint64_t numpy_borrowed_address(py_ref array) {
    const struct array *own = (const struct array *)array;
    return own->base ? (uintptr_t)own->items : 0;
}

static size_t own_count(const struct array *array) {
    size_t count = array->items && array->flags & OWNS_DATA && array->flags & IS_CONTIGUOUS;
    for (int i = 0; i < array->dimension_count; i++)
        count *= (size_t)array->dimensions[i];
    return count;
}

const uint64_t *numpy_words(py_ref array, size_t *count) {
    const struct array *own = (const struct array *)array;
    int number = own->type ? own->type->number : 0;
    *count =
        number >= FIRST_WORD_TYPE_NUMBER && number <= LAST_WORD_TYPE_NUMBER ? own_count(own) : 0;
    return (const uint64_t *)own->items;
}

void numpy_traverse(py_ref array, py_visitor *visit, void *context) {
    const struct array *own = (const struct array *)array;
    if (!numpy_holds_objects(array) || visit(own->base, context))
        return;
    for (size_t i = 0, count = own_count(own); i < count && !visit(own->items[i], context); i++)
        continue;
}
