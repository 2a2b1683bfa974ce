/* PyCUDA's DeviceMemoryPool and PageLockedMemoryPool, through the objects that stand for their
 * blocks. Each block is a whole allocation of the driver's. */
#include "preload/base/elf_lookup.h"
#include "preload/pools/blocks.h"
#include "preload/pools/framework.h"

#include <string.h>

/* The start of a NumPy array. */
struct array {
    struct py_object head;
    uint64_t data;
    void *up_to_base[3];
    py_ref base;
};

/* A pooled_device_allocation. */
struct block {
    void *context[4], *pool[2];
    uint64_t address, bytes;
    uint8_t is_held; /* until it is freed */
};

/* The same, as Boost.Python holds it. */
struct instance {
    struct py_object head;
    void *size, *dict, *weak_references;
    const struct {
        void *vtable, *next;
        const struct block *block;
    } * holder;
};

static struct pool device_pool = DEVICE_POOL("PyCUDA", API_CUDA);
static struct pool host_pool = HOST_POOL("PyCUDA", API_CUDA);
static struct py_type *device_block_type, *host_block_type;
static struct py_type *(*pending_error)(void);
static void (*real_dealloc)(py_ref);

/* To ask an object for its address, and to remember that until it goes, costs more than all the
 * rest. So that is done only until a device block has been found to be laid out as above. */
static bool is_layout_known;

static void begin_block(struct pool *pool, py_ref object, uint64_t address, uint64_t bytes) {
    pool_block_made(pool, address, bytes, 0);
    record_object_handle((uintptr_t)object, address);
}

static void begin_device_block(py_ref object, uint64_t bytes) {
    const struct block *block = ((const struct instance *)object)->holder->block;
    uint64_t address = 0;
    if (!is_layout_known) {
        py_ref number = py.PyNumber_Long(object);
        address = py_number(number);
        py.Py_DecRef(number);
        is_layout_known =
            address && block->address == address && block->bytes == bytes && block->is_held == 1;
    }
    if (is_layout_known)
        pool_block_made(&device_pool, block->address, bytes, 0);
    else
        begin_block(&device_pool, object, address, bytes);
}

/* An instance whose constructor failed has no holder. */
static void end_block(py_ref object) {
    const struct instance *instance = (const struct instance *)object;
    if (!is_layout_known || object->type != device_block_type)
        pool_block_freed(&device_pool, record_take_handle_of_object((uintptr_t)object));
    else if (instance->holder && instance->holder->block->is_held)
        pool_block_freed(&device_pool, instance->holder->block->address);
}

static py_ref allocate(py_ref original, py_ref arguments, py_ref keywords) {
    uint64_t bytes =
        py.PyTuple_Size(arguments) == 2 ? py_number(py.PyTuple_GetItem(arguments, 1)) : 0;
    py_ref block = py.PyObject_Call(original, arguments, keywords);
    if (block && block->type == device_block_type)
        begin_device_block(block, bytes);
    else if (!block && strstr(pending_error()->name, "MemoryError"))
        pool_is_exhausted(&device_pool, bytes);
    return block;
}

static py_ref allocate_pinned(py_ref original, py_ref arguments, py_ref keywords) {
    py_ref result = py.PyObject_Call(original, arguments, keywords);
    const struct array *array = (const struct array *)result;
    if (result && strcmp(result->type->name, "numpy.ndarray") == 0 && array->base &&
        array->base->type == host_block_type)
        begin_block(&host_pool, array->base, array->data, py_number_in(result, "nbytes"));
    return result;
}

static py_ref free_block(py_ref original, py_ref arguments, py_ref keywords) {
    if (py.PyTuple_Size(arguments) == 1)
        end_block(py.PyTuple_GetItem(arguments, 0));
    return py.PyObject_Call(original, arguments, keywords);
}

static void dealloc_instance(py_ref object) {
    if (object->type == device_block_type || object->type == host_block_type)
        end_block(object);
    real_dealloc(object);
}

static bool hook(py_ref module) {
    static struct py_method freeing = PYTHON_FUNCTION("free", free_block);
    static struct py_method allocating = PYTHON_FUNCTION("allocate", allocate);
    static struct py_method pinning = PYTHON_FUNCTION("allocate", allocate_pinned);
    struct py_type *device_pool_type = extension_type(module, "DeviceMemoryPool");
    struct py_type *host_pool_type = extension_type(module, "PageLockedMemoryPool");
    device_block_type = extension_type(module, "PooledDeviceAllocation");
    host_block_type = extension_type(module, "PooledHostAllocation");
    pending_error = elf_find("PyErr_Occurred");
    if (!pending_error || !extension_has_method(device_pool_type, allocating.name) ||
        !extension_has_method(host_pool_type, pinning.name) ||
        !extension_has_method(device_block_type, freeing.name) ||
        !extension_has_method(host_block_type, freeing.name) ||
        host_block_type->base != device_block_type->base ||
        strcmp(device_block_type->base->name, "Boost.Python.instance") != 0)
        return false;
    /* The classes' own destructor is the interpreter's, which would call a replacement again. */
    real_dealloc = device_block_type->base->dealloc;
    device_block_type->base->dealloc = dealloc_instance;
    return extension_wrap_method(device_block_type, &freeing) &&
           extension_wrap_method(host_block_type, &freeing) &&
           extension_wrap_method(device_pool_type, &allocating) &&
           extension_wrap_method(host_pool_type, &pinning);
}

DEFINE_EXTENSION(pycuda_module, "_driver", "/pycuda/_driver.", hook, &device_pool);

FRAMEWORK(.package = "/pycuda/", .extensions = EXTENSIONS(&pycuda_module));
