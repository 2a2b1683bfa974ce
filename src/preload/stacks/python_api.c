#include "preload/stacks/python_api.h"

#include "preload/base/elf_lookup.h"
#include "preload/stacks/python.h"

_Static_assert(offsetof(struct py_type, flags) == 168 && offsetof(struct py_type, methods) == 232 &&
                   offsetof(struct py_type, is_gc) == 328,
               "PyTypeObject");

struct python_api py;

bool python_api_find(void) {
    static bool is_found;
    if (is_found)
        return true;
    python_find();
    void *beside = python_known_layout() ? elf_find("Py_GetVersion") : NULL;
    bool is_whole = beside;
#define FIND(type, name, parameters) \
    is_whole = is_whole && (py.name = elf_find_beside(beside, #name));
    PYTHON_FUNCTIONS(FIND)
    is_found = is_whole;
    return is_found;
}

py_ref py_attribute(py_ref object, const char *name) {
    py_ref value = object ? py.PyObject_GetAttrString(object, name) : NULL;
    if (!value)
        py.PyErr_Clear();
    return value;
}

uint64_t py_number(py_ref number) {
    py_ref index = number ? py.PyNumber_Index(number) : NULL;
    uint64_t value = index ? py.PyLong_AsUnsignedLongLongMask(index) : 0;
    py.Py_DecRef(index);
    py.PyErr_Clear();
    return value;
}

uint64_t py_number_in(py_ref object, const char *attribute) {
    py_ref number = py_attribute(object, attribute);
    uint64_t value = py_number(number);
    py.Py_DecRef(number);
    return value;
}

const char *py_text(py_ref string) {
    const char *text = py_is(string, PY_STRING) ? py.PyUnicode_AsUTF8(string) : "";
    if (!text)
        py.PyErr_Clear();
    return text ? text : "";
}

py_ref py_module(const char *name) {
    return py.PyDict_GetItemString(py.PyImport_GetModuleDict(), name);
}
