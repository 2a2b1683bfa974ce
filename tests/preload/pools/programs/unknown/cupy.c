/* An extension with the name and the classes of CuPy's pool. It says whether they were changed. */
#include <Python.h>
#include <cuda.h>

struct memory {
    PyObject head;
    void *members[3];
};

static void *methods[1];
static PyTypeObject base = {.tp_name = "BaseMemory",
                            .tp_basicsize = sizeof(struct memory),
                            .tp_flags = Py_TPFLAGS_BASETYPE};
static PyTypeObject pooled = {.tp_name = "PooledMemory", .tp_base = &base};
static PyTypeObject pointer = {.tp_name = "MemoryPointer", .tp_basicsize = sizeof(PyObject)};

static PyObject *is_changed(PyObject *module, PyObject *unused) {
    CUcontext context = NULL;
    CUdeviceptr block = 0;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuMemAlloc(&block, 4096) || cuMemFree(block))
        Py_RETURN_NONE;
    return PyBool_FromLong(methods[0] || pooled.tp_alloc != base.tp_alloc);
}

static int add_classes(PyObject *module) {
    return PyModule_AddType(module, &base) || PyModule_AddType(module, &pooled) ||
           PyModule_AddType(module, &pointer) ||
           PyDict_SetItemString(pointer.tp_dict, "__pyx_vtable__",
                                PyCapsule_New(methods, NULL, NULL));
}

static PyMethodDef functions[] = {{"is_changed", is_changed, METH_NOARGS, NULL}, {0}};
static const PyModuleDef_Slot steps[] = {{Py_mod_exec, add_classes}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "memory", .m_methods = functions,
                                 .m_slots = (PyModuleDef_Slot *)steps};

PyMODINIT_FUNC PyInit_memory(void) {
    return PyModuleDef_Init(&definition);
}
