/* An extension whose results each own a buffer, or none. All lead on to one engine's scratch. */
#include <CL/cl.h>
#include <Python.h>

struct engine {
    cl_mem scratch;
};

struct state {
    cl_mem buffer;
    struct engine *engine;
    cl_mem stale; /* another result's, as the end of a block of malloc's may have */
};

struct result {
    PyObject head;
    struct state *state;
};

static struct engine engine;

static void destroy(PyObject *object) {
    struct state *state = ((struct result *)object)->state;
    if (state->buffer)
        clReleaseMemObject(state->buffer);
    free(state);
    PyObject_Free(object);
}

static PyTypeObject result_type = {
    .tp_name = "results.Result", .tp_basicsize = sizeof(struct result), .tp_dealloc = destroy};

static PyObject *set_scratch(PyObject *module, PyObject *buffer) {
    engine.scratch = PyLong_AsVoidPtr(buffer);
    Py_RETURN_NONE;
}

static PyObject *make(PyObject *module, PyObject *buffer) {
    static cl_mem last;
    cl_mem own = PyLong_AsVoidPtr(buffer);
    struct result *result = PyObject_New(struct result, &result_type);
    result->state = calloc(1, sizeof *result->state);
    *result->state = (struct state){own, &engine, own ? last : NULL};
    last = own ? own : last;
    return &result->head;
}

static PyMethodDef functions[] = {
    {"set_scratch", set_scratch, METH_O, NULL}, {"make", make, METH_O, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "results", .m_methods = functions};

PyMODINIT_FUNC PyInit_results(void) {
    return PyType_Ready(&result_type) ? NULL : PyModuleDef_Init(&definition);
}
