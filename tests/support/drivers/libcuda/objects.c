/* The driver's life, and the table of all that it has handed out. */
#include "driver.h"

#include <pthread.h>
#include <stdlib.h>

/* Each slot has more addresses than a device has bytes. */
enum { SLOT_SHIFT = 36 };
static const size_t default_device_bytes = (size_t)16 << 30;

struct object *objects;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUresult life = CUDA_ERROR_NOT_INITIALIZED;
static bool is_forked;
static struct object *free_objects;
static uint64_t slot_count;
static size_t device_bytes, used_bytes[DEVICE_COUNT];

CUresult driver_lock(void) {
    pthread_mutex_lock(&lock);
    return life;
}

void driver_unlock(const CUresult *state) {
    (void)state;
    pthread_mutex_unlock(&lock);
}

static void shut_down(void) {
    CUresult state = driver_lock();
    life = CUDA_ERROR_DEINITIALIZED;
    driver_unlock(&state);
}

static void disown_child(void) {
    pthread_mutex_init(&lock, NULL);
    life = CUDA_ERROR_NOT_INITIALIZED;
    is_forked = true;
}

CUresult cuInit(unsigned flags) {
    __attribute__((cleanup(driver_unlock))) CUresult state = driver_lock();
    NEED(flags == 0, INVALID_VALUE);
    if (state != CUDA_ERROR_NOT_INITIALIZED || is_forked)
        return state;
    const char *size = getenv("STANDIN_CUDA_MEMORY");
    device_bytes = size ? strtoull(size, NULL, 0) : default_device_bytes;
    atexit(shut_down);
    pthread_atfork(NULL, NULL, disown_child);
    life = CUDA_SUCCESS;
    return life;
}

static struct object *object_take(void) {
    struct object *object = free_objects;
    if (object) {
        free_objects = object->next;
        uint64_t slot = object->slot;
        memset(object, 0, sizeof *object);
        object->slot = slot;
        return object;
    }
    object = calloc(1, sizeof *object);
    if (!object)
        abort();
    object->slot = ++slot_count;
    return object;
}

static struct object_key key_of(enum type type, uint64_t handle) {
    bool is_scoped = type == TEXTURE || type == SURFACE;
    return (struct object_key){handle, type, is_scoped ? context_current() : NULL};
}

struct object *object_add(enum type type, struct object *context, uint64_t handle) {
    struct object *object = object_take();
    if (type <= ADDRESS_RANGE)
        handle = object->slot << SLOT_SHIFT;
    else if (type >= CONTEXT)
        handle = (uintptr_t)object;
    object->key = key_of(type, handle);
    object->context = context;
    object->device = context_current() ? context_current()->device : 0;
    object->references = 1;
    HASH_ADD(hh, objects, key, sizeof object->key, object);
    return object;
}

struct object *object_find(enum type type, uint64_t handle) {
    struct object_key key = key_of(type, handle);
    struct object *object;
    HASH_FIND(hh, objects, &key, sizeof key, object);
    return object;
}

struct object *object_containing(enum type type, CUdeviceptr address) {
    for (struct object *object = objects; object; object = object->hh.next)
        if (object->key.type == type && address - object->key.handle < object->bytes)
            return object;
    return NULL;
}

void object_remove(struct object *object) {
    object_charge(object, 0);
    if (object->key.type == PINNED_MEMORY || object->key.type == MANAGED_MEMORY)
        free((void *)object->key.handle);
    HASH_DEL(objects, object);
    object->next = free_objects;
    free_objects = object;
}

CUresult create_plain(enum type type, void *handle) {
    ENTER_CONTEXT();
    NEED(handle, INVALID_VALUE);
    memcpy(handle, &object_add(type, context_current(), 0)->key.handle, sizeof(uint64_t));
    return CUDA_SUCCESS;
}

CUresult destroy_plain(enum type type, uint64_t handle) {
    ENTER();
    struct object *object = object_find(type, handle);
    NEED(object, INVALID_HANDLE);
    object_remove(object);
    return CUDA_SUCCESS;
}

size_t device_free_bytes(CUdevice device) {
    return device_bytes - used_bytes[device];
}

void object_charge(struct object *object, size_t bytes) {
    used_bytes[object->device] += bytes - object->charged;
    object->charged = bytes;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
    ENTER();
    NEED(device >= 0 && device < DEVICE_COUNT, INVALID_DEVICE);
    *bytes = device_bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
    ENTER_CONTEXT();
    *free_bytes = device_free_bytes(context_current()->device);
    *total_bytes = device_bytes;
    return CUDA_SUCCESS;
}
