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

enum { ALLOCATE, ALLOCATE_PINNED, FREE, FREE_PINNED, METHOD_COUNT };
enum { CALL_SLOT = 9 }; /* tp_call */

static struct pool device_pool = DEVICE_POOL("PyCUDA", API_CUDA);
static struct pool host_pool = HOST_POOL("PyCUDA", API_CUDA);
static struct py_type *device_block_type, *host_block_type;
static struct py_type *(*pending_error)(void);
static py_ref methods[METHOD_COUNT];
static py_ref (*real_call)(py_ref function, py_ref arguments, py_ref keywords);
static void (*real_dealloc)(py_ref);

/* To ask an object for its address, and to remember that until it goes, costs more than all the
 * rest. So that is done only until a device block has been found to be laid out as above. */
static bool is_layout_known;

static void begin_block(struct pool *pool, py_ref object, uint64_t address, uint64_t bytes) {
    pool_block_made(pool, address, bytes, 0);
    record_object_handle((uintptr_t)object, address);
}

/* Not with py_number, which would clear the MemoryError. PyCUDA has accepted it as an int. */
static uint64_t bytes_asked(py_ref arguments) {
    return py.PyTuple_Size(arguments) == 2
               ? py.PyLong_AsUnsignedLongLongMask(py.PyTuple_GetItem(arguments, 1))
               : 0;
}

static void begin_device_block(py_ref object, py_ref arguments) {
    const struct block *block = ((const struct instance *)object)->holder->block;
    if (!is_layout_known) {
        py_ref number = py.PyNumber_Long(object);
        uint64_t address = py_number(number);
        uint64_t bytes = bytes_asked(arguments);
        py.Py_DecRef(number);
        is_layout_known =
            address && block->address == address && block->bytes == bytes && block->is_held == 1;
        if (!is_layout_known) {
            begin_block(&device_pool, object, address, bytes);
            return;
        }
    }
    pool_block_made(&device_pool, block->address, block->bytes, 0);
}

/* An instance whose constructor failed has no holder. */
static void end_block(py_ref object) {
    const struct instance *instance = (const struct instance *)object;
    if (!is_layout_known || object->type != device_block_type)
        pool_block_freed(&device_pool, record_take_handle_of_object((uintptr_t)object));
    else if (instance->holder && instance->holder->block->is_held)
        pool_block_freed(&device_pool, instance->holder->block->address);
}

static void begin_pinned_block(py_ref result) {
    const struct array *array = (const struct array *)result;
    if (strcmp(result->type->name, "numpy.ndarray") == 0 && array->base &&
        array->base->type == host_block_type)
        begin_block(&host_pool, array->base, array->data, py_number_in(result, "nbytes"));
}

/* Every function of the module comes through here. A method of ours in front of only these would
 * cost a block a quarter more. */
static py_ref call_function(py_ref function, py_ref arguments, py_ref keywords) {
    if ((function == methods[FREE] || function == methods[FREE_PINNED]) &&
        py.PyTuple_Size(arguments) == 1)
        end_block(py.PyTuple_GetItem(arguments, 0));
    py_ref result = real_call(function, arguments, keywords);
    if (function == methods[ALLOCATE_PINNED] && result)
        begin_pinned_block(result);
    else if (function == methods[ALLOCATE] && result && result->type == device_block_type)
        begin_device_block(result, arguments);
    else if (function == methods[ALLOCATE] && !result &&
             strstr(pending_error()->name, "MemoryError"))
        pool_is_exhausted(&device_pool, bytes_asked(arguments));
    return result;
}

static void dealloc_instance(py_ref object) {
    if (object->type == device_block_type || object->type == host_block_type)
        end_block(object);
    real_dealloc(object);
}

/* The reference is kept, so that no other function gets its address. */
static py_ref method_of(struct py_type *type, const char *name) {
    return type ? py_attribute(&type->head, name) : NULL;
}

static bool hook(py_ref module) {
    device_block_type = extension_type(module, "PooledDeviceAllocation");
    host_block_type = extension_type(module, "PooledHostAllocation");
    methods[ALLOCATE] = method_of(extension_type(module, "DeviceMemoryPool"), "allocate");
    methods[ALLOCATE_PINNED] =
        method_of(extension_type(module, "PageLockedMemoryPool"), "allocate");
    methods[FREE] = method_of(device_block_type, "free");
    methods[FREE_PINNED] = method_of(host_block_type, "free");
    for (size_t i = 0; i < METHOD_COUNT; i++)
        if (!methods[i] || methods[i]->type != methods[0]->type)
            return false;
    pending_error = elf_find("PyErr_Occurred");
    if (!pending_error || strcmp(methods[0]->type->name, "Boost.Python.function") != 0 ||
        host_block_type->base != device_block_type->base ||
        strcmp(device_block_type->base->name, "Boost.Python.instance") != 0)
        return false;
    /* The classes' own destructor is the interpreter's, which would call a replacement again. */
    real_dealloc = device_block_type->base->dealloc;
    device_block_type->base->dealloc = dealloc_instance;
    real_call = methods[0]->type->up_to_flags[CALL_SLOT];
    methods[0]->type->up_to_flags[CALL_SLOT] = call_function;
    return true;
}

DEFINE_EXTENSION(pycuda_module, "_driver", "/pycuda/_driver.", hook, &device_pool);

FRAMEWORK(.package = "/pycuda/", .extensions = EXTENSIONS(&pycuda_module));
