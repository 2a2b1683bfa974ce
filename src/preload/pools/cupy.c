/* CuPy's pools, through the objects that stand for their blocks. That covers the user's own pools
 * too. */
#include "preload/pools/blocks.h"
#include "preload/pools/framework.h"

#include <stdlib.h>
#include <string.h>

static struct pool device_pool = DEVICE_POOL("CuPy", API_CUDA);
static struct pool pinned_pool = HOST_POOL("CuPy", API_CUDA);

/* cupy.cuda.memory.BaseMemory */
struct base_memory {
    struct py_object head;
    uintptr_t address;
    size_t bytes;
    int device;
};

static py_ref (*real_alloc)(struct py_type *, ssize_t);
static void (*real_dealloc)(py_ref);
static py_ref (*real_free)(py_ref, py_ref, py_ref, py_ref);
static py_ref (*real_point)(py_ref pointer, struct base_memory *memory, ptrdiff_t offset);

/* The pool fills in a new PooledMemory by a direct call, and then makes a MemoryPointer to it.
 * Pointer arithmetic makes those too. */
static THREAD_LOCAL const void *newest;

static py_ref alloc_memory(struct py_type *type, ssize_t items) {
    py_ref object = real_alloc(type, items);
    newest = object;
    return object;
}

static py_ref point_at(py_ref pointer, struct base_memory *memory, ptrdiff_t offset) {
    if (memory && memory == newest) {
        newest = NULL;
        pool_block_made(&device_pool, memory->address, memory->bytes,
                        recorder_device(API_CUDA, memory->device));
    }
    return real_point(pointer, memory, offset);
}

static void dealloc_memory(py_ref object) {
    if (object == newest)
        newest = NULL;
    pool_block_freed(&device_pool, ((struct base_memory *)object)->address);
    real_dealloc(object);
}

/* Whatever its calling convention, it has the object first and at most three more. */
static py_ref free_memory(py_ref object, py_ref second, py_ref third, py_ref fourth) {
    pool_block_freed(&device_pool, ((struct base_memory *)object)->address);
    return real_free(object, second, third, fourth);
}

static py_ref make_error(py_ref original, py_ref arguments, py_ref keywords) {
    uint64_t bytes = py_number(py.PyTuple_GetItem(arguments, 1));
    pool_is_exhausted(&device_pool, bytes);
    return py.PyObject_Call(original, arguments, keywords);
}

static void **cython_vtable(struct py_type *type) {
    py_ref capsule = type ? py.PyDict_GetItemString(type->dict, "__pyx_vtable__") : NULL;
    void **vtable = capsule ? py.PyCapsule_GetPointer(capsule, NULL) : NULL;
    py.PyErr_Clear();
    return vtable;
}

static void hook_free(struct py_type *pooled) {
    /* A method of Cython's and a method descriptor both point to their definition. */
    py_ref method = py.PyDict_GetItemString(pooled->dict, "free");
    size_t word = method && strcmp(method->type->name, "method_descriptor") == 0 ? 5 : 2;
    if (!method || (word == 2 && !strstr(method->type->name, "cython_function")))
        return;
    struct py_method *definition = ((struct py_method **)method)[word];
    real_free = (void *)definition->function;
    definition->function = (void *)free_memory;
}

/* Nothing in the module tells which of MemoryPointer's C methods comes first, or where BaseMemory
 * has its members. CuPy imports its version before anything else. */
static bool is_known_version(void) {
    enum { OLDEST = 12, NEWEST = 14 };
    py_ref version = py_attribute(py_module("cupy._version"), "__version__");
    long major = strtol(py_text(version), NULL, 10);
    py.Py_DecRef(version);
    return major >= OLDEST && major <= NEWEST;
}

static bool hook_device(py_ref module) {
    static struct py_method error_init = PYTHON_FUNCTION("__init__", make_error);
    struct py_type *base = extension_type(module, "BaseMemory");
    struct py_type *pooled = extension_type(module, "PooledMemory");
    struct py_type *error = extension_type(module, "OutOfMemoryError");
    void **pointer_methods = cython_vtable(extension_type(module, "MemoryPointer"));
    if (!is_known_version() || !base || base->basic_size != sizeof(struct base_memory) || !pooled ||
        pooled->base != base || !pointer_methods)
        return false;
    real_alloc = pooled->alloc;
    real_dealloc = pooled->dealloc;
    real_point = pointer_methods[0];
    pooled->alloc = alloc_memory;
    pooled->dealloc = dealloc_memory;
    pointer_methods[0] = point_at;
    hook_free(pooled);
    if (error)
        extension_wrap_method(error, &error_init);
    return true;
}

static py_ref make_pinned(py_ref original, py_ref arguments, py_ref keywords) {
    py_ref result = py.PyObject_Call(original, arguments, keywords);
    py_ref object = result ? py.PyTuple_GetItem(arguments, 0) : NULL;
    if (object)
        pool_block_made(&pinned_pool, py_number_in(object, "ptr"), py_number_in(object, "size"), 0);
    return result;
}

static py_ref free_pinned(py_ref original, py_ref arguments, py_ref keywords) {
    pool_block_freed(&pinned_pool, py_number_in(py.PyTuple_GetItem(arguments, 0), "ptr"));
    return py.PyObject_Call(original, arguments, keywords);
}

static bool hook_pinned(py_ref module) {
    static struct py_method wrappers[] = {PYTHON_FUNCTION("__del__", free_pinned),
                                          PYTHON_FUNCTION("free", free_pinned),
                                          PYTHON_FUNCTION("__init__", make_pinned)};
    struct py_type *pooled = extension_type(module, "PooledPinnedMemory");
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        if (!is_known_version() || !extension_has_method(pooled, wrappers[i].name))
            return false;
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        if (!extension_wrap_method(pooled, &wrappers[i]))
            return false;
    return true;
}

DEFINE_EXTENSION(cupy_memory, "memory", "/cupy/cuda/memory.", hook_device, &device_pool);
DEFINE_EXTENSION(cupy_pinned_memory, "pinned_memory", "/cupy/cuda/pinned_memory.", hook_pinned,
                 &pinned_pool);

FRAMEWORK(.package = "/cupy/", .extensions = EXTENSIONS(&cupy_memory, &cupy_pinned_memory));
