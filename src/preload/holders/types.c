#include "preload/holders/types.h"

#include "preload/hook/bracket.h"
#include "preload/stacks/python.h"

#include <string.h>

enum { CACHED_TYPES = 4096 };

/* Where a cv::UMat has its UMatData. */
enum { UMAT_DATA_WORD = 4 };

const char *type_name(const struct py_type *type) {
    const char *dot = strrchr(type->name, '.');
    return dot ? dot + 1 : type->name;
}

py_ref py_globals(py_ref module) {
    return module && type_known_as(module->type)->role == ROLE_MODULE ? py.PyModule_GetDict(module)
                                                                      : NULL;
}

/* Whether it is the library's native code. A program may have put something else in its place. */
static bool is_native(py_ref getter) {
    const char *type = getter->type->name;
    void *const *members = (void *const *)(getter + 1);
    if (strcmp(type, "property") == 0 || strcmp(type, "instancemethod") == 0)
        return members[0] && is_native(members[0]);
    if (strcmp(type, "builtin_function_or_method") == 0)
        return !python_is_at((uintptr_t)((const struct py_method *)members[0])->function);
    return strstr(type, "_descriptor") ||
           (!python_is_at((uintptr_t)getter->type->dealloc) && strcmp(type, "function") != 0);
}

py_ref type_get(const struct known_type *known, py_ref object, const char *name) {
    py_ref getter = known->base->dict ? py.PyDict_GetItemString(known->base->dict, name) : NULL;
    py_ref value = getter && getter->type->descriptor_get && is_native(getter)
                       ? getter->type->descriptor_get(getter, object, &object->type->head)
                       : NULL;
    if (!value)
        py.PyErr_Clear();
    return value;
}

py_ref type_call(const struct known_type *known, py_ref object, const char *name) {
    py_ref method = type_get(known, object, name);
    py_ref result = method ? py.PyObject_CallFunctionObjArgs(method, NULL) : NULL;
    py.Py_DecRef(method);
    if (!result)
        py.PyErr_Clear();
    return result;
}

uint64_t take_number(py_ref number) {
    uint64_t value = py_number(number);
    py.Py_DecRef(number);
    return value;
}

bool take_truth(py_ref answer) {
    bool is_true = answer && py.PyObject_IsTrue(answer) == 1;
    py.Py_DecRef(answer);
    return is_true;
}

static py_ref read_storage;

void types_know_pytorch(py_ref module) {
    read_storage = py_attribute(module, "_data_address");
}

/* data_ptr() is for writing, and so copies a tensor that is shared until it is written to. Releases
 * without such tensors have nothing else. */
static uint64_t of_tensor(const struct known_type *known, py_ref object) {
    return take_number(read_storage ? py.PyObject_CallFunctionObjArgs(read_storage, object, NULL)
                                    : type_call(known, object, "data_ptr"));
}

static uint64_t of_cupy_memory(const struct known_type *known, py_ref object) {
    return take_number(type_get(known, object, "ptr"));
}

static uint64_t of_opencl_memory(const struct known_type *known, py_ref object) {
    return take_number(type_get(known, object, "int_ptr"));
}

/* Asking for the address of an array that is not ready would wait for the device. */
static uint64_t of_jax_array(const struct known_type *known, py_ref object) {
    return take_truth(type_call(known, object, "is_ready"))
               ? take_number(type_call(known, object, "unsafe_buffer_pointer"))
               : 0;
}

static uint64_t of_umat(const struct known_type *known, py_ref object) {
    (void)known;
    const uint64_t *umat = *(const uint64_t *const *)(object + 1);
    return umat ? record_handle_of_object(umat[UMAT_DATA_WORD]) : 0;
}

static uint64_t of_ctypes_word(const struct known_type *known, py_ref object) {
    (void)known;
    return **(const uint64_t *const *)(object + 1);
}

static uint64_t of_device_pointer(const struct known_type *known, py_ref object) {
    return object->type == known->base ? take_number(py.PyNumber_Long(object)) : 0;
}

/* A class takes the first row that it, or the nearest of its bases, matches. */
static const struct row {
    const char *module; /* how the name of its module starts */
    const char *name;
    enum role role;
    uint64_t (*read_address)(const struct known_type *, py_ref);
} rows[] = {
    {"", "module", ROLE_MODULE, NULL},
    {"", "frame", ROLE_FRAME, NULL},
    {"", "traceback", ROLE_TRACEBACK, NULL},
    {"", "function", ROLE_FUNCTION, NULL},
    {"", "generator", ROLE_GENERATOR, NULL},
    {"", "coroutine", ROLE_GENERATOR, NULL},
    {"", "int", ROLE_INTEGER, NULL},
    {"", "cell", ROLE_CELL, NULL},
    {"", "set", ROLE_COLLECTION, NULL},
    {"", "frozenset", ROLE_COLLECTION, NULL},
    {"collections", "deque", ROLE_COLLECTION, NULL},
    {"_queue", "SimpleQueue", ROLE_COLLECTION, NULL},
    {"functools", "_lru_cache_wrapper", ROLE_LRU_CACHE, NULL},
    {"numpy", "ndarray", ROLE_NUMPY, NULL},
    {"ctypes", "c_void_p", ROLE_ADDRESS, of_ctypes_word},
    {"ctypes", "c_ulong", ROLE_ADDRESS, of_ctypes_word},
    {"_ctypes", "_CData", ROLE_CTYPES, NULL},
    {"transformers", "Cache", ROLE_KV_CACHE, NULL},
    {"pycuda", "GPUArray", ROLE_ARRAY, NULL},
    {"cuda.", "CUdeviceptr", ROLE_ADDRESS, of_device_pointer},
    {"torch.nn", "Module", ROLE_MODEL, NULL},
    {"torch.optim", "Optimizer", ROLE_OPTIMIZER, NULL},
    /* These only pretend to have memory, and complain when they are asked for it. */
    {"torch._subclasses", "FakeTensor", ROLE_NONE, NULL},
    {"torch._subclasses", "FunctionalTensor", ROLE_NONE, NULL},
    {"torch._C", "TensorBase", ROLE_TENSOR, of_tensor},
    {"torch._C", "_TensorBase", ROLE_TENSOR, of_tensor},
    {"cupy", "_ndarray_base", ROLE_ARRAY, NULL},
    {"cupy.cuda", "BaseMemory", ROLE_BLOCK, of_cupy_memory},
    {"cupy.cuda", "MemoryPointer", ROLE_BLOCK, of_cupy_memory},
    {"cupy.cuda", "PinnedMemoryPointer", ROLE_BLOCK, of_cupy_memory},
    {"jax", "ArrayImpl", ROLE_BLOCK, of_jax_array},
    {"jax", "PjitFunction", ROLE_COMPILED, NULL},
    {"numba", "DeviceNDArrayBase", ROLE_ARRAY, NULL},
    {"numba", "_PendingDeallocs", ROLE_RELEASE_QUEUE, NULL},
    {"pyopencl", "Array", ROLE_ARRAY, NULL},
    {"pyopencl", "MemoryObjectHolder", ROLE_BLOCK, of_opencl_memory},
    {"cv2", "UMat", ROLE_BLOCK, of_umat},
};

static struct known_type cache[CACHED_TYPES];

static bool is_of_module(const struct py_type *type, const char *module) {
    bool is_heap = type->flags & PY_HEAP_TYPE;
    if (!*module)
        return !is_heap && !strchr(type->name, '.');
    const char *own =
        is_heap && type->dict ? py_text(py.PyDict_GetItemString(type->dict, "__module__")) : "";
    return strncmp(*own ? own : type->name, module, strlen(module)) == 0;
}

/* It and its bases, the nearest first; then NULL. A mix-in may stand before the class that matters.
 */
static struct py_type *base_at(struct py_type *type, ssize_t index) {
    if (!py_is(type->mro, PY_TUPLE))
        return index ? NULL : type;
    return index < py.PyTuple_Size(type->mro)
               ? (struct py_type *)py.PyTuple_GetItem(type->mro, index)
               : NULL;
}

static struct known_type classify(struct py_type *type) {
    bool is_parameter = false;
    bool is_opaque = false;
    struct py_type *base = NULL;
    for (ssize_t i = 0; (base = base_at(type, i)); i++) {
        const char *name = type_name(base);
        /* The destructor of the built-in code type is ours. */
        is_opaque |= !python_is_at((uintptr_t)base->dealloc) && !is_of_module(base, "");
        is_parameter |= strcmp(name, "Parameter") == 0;
        for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++)
            if (name[0] == row->name[0] && strcmp(name, row->name) == 0 &&
                is_of_module(base, row->module))
                return (struct known_type){
                    .type = type,
                    .base = base,
                    .role = row->role == ROLE_TENSOR && is_parameter ? ROLE_PARAMETER : row->role,
                    .read_address = row->read_address};
    }
    return (struct known_type){
        .type = type, .role = is_opaque && !(type->flags & PY_TYPE) ? ROLE_OPAQUE : ROLE_NONE};
}

void types_forget(void) {
    memset(cache, 0, sizeof cache);
}

static struct known_type *cached(struct py_type *type) {
    struct known_type *known = &cache[((uintptr_t)type * 0x9e3779b97f4a7c15 >> 32) % CACHED_TYPES];
    if (known->type != type)
        *known = classify(type);
    return known;
}

const struct known_type *type_known_as(struct py_type *type) {
    return cached(type);
}

struct route_memo *type_route_memo(struct py_type *type) {
    return &cached(type)->memo;
}

/* One that was made from an address may point anywhere. */
const uint64_t *type_ctypes_words(py_ref object, size_t *count) {
    const struct {
        const uint64_t *words;
        int owns_them;
        py_ref base;
        size_t size;
    } *data = (const void *)(object + 1);
    *count = data->owns_them ? data->size / sizeof *data->words : 0;
    return data->words;
}

/* A class that is written in Python has its figures among its own attributes. It is borrowed. */
static py_ref own_attribute(py_ref object, const char *name, const char *type_name) {
    py_ref dict = py.PyObject_GenericGetDict(object, NULL);
    py_ref value = dict ? py.PyDict_GetItemString(dict, name) : NULL;
    py.Py_DecRef(dict);
    py.PyErr_Clear();
    return value && strcmp(value->type->name, type_name) == 0 ? value : NULL;
}

static uint64_t own_number(py_ref object, const char *name) {
    return py_number(own_attribute(object, name, "int"));
}

static uint32_t deque_length(py_ref deque) {
    return deque ? (uint32_t)((const ssize_t *)deque)[PYTHON_OBJECT_LENGTH / sizeof(ssize_t)] : 0;
}

/* Where functools keeps them, in words: only Python code could ask. */
enum { LRU_DICT_WORD = 9, LRU_MAXSIZE_WORD = 12 };

/* Numba empties its queue when it has one more, unless it has been told to put that off. A longer
 * queue is left from such a time. */
enum { MOST_QUEUED_RELEASES = 10 };

static bool is_put_off(py_ref queue) {
    return own_number(queue, "_disable_count") ||
           deque_length(own_attribute(queue, "_cons", "collections.deque")) >
               MOST_QUEUED_RELEASES + 1;
}

uint32_t type_bound(py_ref container, uint32_t *length) {
    struct known_type known = *type_known_as(container->type);
    const ssize_t *words = (const ssize_t *)container;
    int64_t bound = 0;
    if (known.role == ROLE_LRU_CACHE && py_is((py_ref)words[LRU_DICT_WORD], PY_DICT)) {
        bound = words[LRU_MAXSIZE_WORD];
        *length = (uint32_t)py.PyDict_Size((py_ref)words[LRU_DICT_WORD]);
    } else if (known.role == ROLE_COLLECTION) {
        bound = (int64_t)take_number(type_get(&known, container, "maxlen"));
        *length = bound ? deque_length(container) : 0;
    } else if (known.role == ROLE_RELEASE_QUEUE && !is_put_off(container)) {
        bound = *length = MOST_QUEUED_RELEASES;
    }
    *length = bound > 0 ? *length : 0;
    return bound <= 0 ? 0 : bound < UINT32_MAX ? (uint32_t)bound : UINT32_MAX;
}

uint64_t type_shown_bytes(py_ref array) {
    struct known_type known = *type_known_as(array->type);
    if (known.role == ROLE_ARRAY && known.base->dict &&
        !py.PyDict_GetItemString(known.base->dict, "nbytes"))
        return own_number(array, "nbytes");
    return take_number(known.read_address == of_jax_array
                           ? type_call(&known, array, "on_device_size_in_bytes")
                       : known.role == ROLE_ARRAY ? type_get(&known, array, "nbytes")
                                                  : NULL);
}
