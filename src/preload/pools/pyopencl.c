/* PyOpenCL's MemoryPool, whose blocks are whole buffers. It is the same with nanobind and pybind11.
 */
#include "preload/pools/blocks.h"
#include "preload/pools/framework.h"
#include "preload/record/use.h"

static struct pool pool = DEVICE_POOL("PyOpenCL", API_OPENCL);
static struct py_type *block_type;
static void (*real_dealloc)(py_ref), (*real_dealloc_event)(py_ref);

/* By the time that an object goes, it can no longer be asked for its buffer. */
static void end_block(py_ref object) {
    pool_block_freed(&pool, record_take_handle_of_object((uintptr_t)object));
}

static py_ref allocate(py_ref original, py_ref arguments, py_ref keywords) {
    py_ref block = py.PyObject_Call(original, arguments, keywords);
    if (!block || block->type != block_type)
        return block;
    py_ref size = keywords ? py.PyDict_GetItemString(keywords, "size") : NULL;
    uint64_t bytes = py_number(size ? size : py.PyTuple_GetItem(arguments, 1));
    uint64_t buffer = py_number_in(block, "int_ptr");
    pool_block_made(&pool, buffer, bytes, 0);
    record_object_handle((uintptr_t)block, buffer);
    return block;
}

static py_ref release(py_ref original, py_ref arguments, py_ref keywords) {
    end_block(py.PyTuple_GetItem(arguments, 0));
    py.PyErr_Clear();
    return py.PyObject_Call(original, arguments, keywords);
}

static void dealloc_block(py_ref block) {
    end_block(block);
    real_dealloc(block);
}

/* The event of a copy waits for itself as it goes, to keep the host's array until then. */
static void dealloc_copy_event(py_ref event) {
    use_ignored_waits++;
    real_dealloc_event(event);
    use_ignored_waits--;
}

static bool hook(py_ref module) {
    struct py_type *event_type = extension_type(module, "NannyEvent");
    if (event_type) {
        real_dealloc_event = event_type->dealloc;
        event_type->dealloc = dealloc_copy_event;
    }
    static struct py_method releasing = PYTHON_FUNCTION("release", release);
    static struct py_method allocating[] = {PYTHON_FUNCTION("allocate", allocate),
                                            PYTHON_FUNCTION("__call__", allocate)};
    struct py_type *pool_type = extension_type(module, "MemoryPool");
    block_type = extension_type(module, "PooledBuffer");
    if (!extension_has_method(pool_type, allocating[0].name) ||
        !extension_has_method(block_type, "int_ptr") ||
        !extension_wrap_method(block_type, &releasing))
        return false;
    real_dealloc = block_type->dealloc;
    block_type->dealloc = dealloc_block;
    return extension_wrap_method(pool_type, &allocating[0]) &&
           extension_wrap_method(pool_type, &allocating[1]);
}

DEFINE_EXTENSION(pyopencl_module, "_cl", "/pyopencl/_cl.", hook, &pool);

FRAMEWORK(.package = "/pyopencl/", .extensions = EXTENSIONS(&pyopencl_module));
