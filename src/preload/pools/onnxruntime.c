/* ONNX Runtime's arenas, from 1.23 on. They are in its main library, which has no symbols, and so
 * their classes are known by the shape of their vtables. */
#include "preload/base/lock.h"
#include "preload/base/modules.h"
#include "preload/pools/blocks.h"
#include "preload/pools/framework.h"
#include "preload/pools/throws.h"
#include "preload/pools/vtables.h"

#include <string.h>

enum {
    ALLOCATE = 2,
    IS_STREAM_AWARE,
    ALLOCATE_ON_STREAM,
    FREE,
    RESERVE,
    GET_FIGURES,
    FEWEST_SLOTS
};
enum { MOST_SLOTS = 13, MAX_COPIES = 4, LOCK_COUNT = 64 };

/* Of the words of an AllocatorStats, which gains some now and then. */
enum { BYTES_IN_USE = 4, FIGURES_ROOM = 64 };

struct arena {
    void **vtable;
    const char *name;
};

/* A process may have the library more than once: Python's module has it inside. */
static struct copy {
    void **_Atomic plain, **_Atomic stream_aware;
    void *_Atomic functions[FEWEST_SLOTS];
} copies[MAX_COPIES];

static struct pool device_pool = DEVICE_POOL("ONNX Runtime", API_CUDA);
static struct pool host_pool = HOST_POOL("ONNX Runtime", API_CUDA);

static void *real(const struct arena *arena, int slot) {
    const struct copy *copy = copies;
    while (copy < copies + MAX_COPIES - 1 && copy->plain != arena->vtable &&
           copy->stream_aware != arena->vtable)
        copy++;
    return copy->functions[slot];
}

/* Two calls of strcmp would be a thirtieth of a block's cost. */
static struct pool *pool_of(const struct arena *arena) {
    const char *name = arena->name;
    if (name[0] != 'C' || name[1] != 'u' || name[2] != 'd' || name[3] != 'a')
        return NULL;
    return !name[4] ? &device_pool : strcmp(name, "CudaPinned") == 0 ? &host_pool : NULL;
}

/* A chunk may be larger than was asked for, and only the change in the arena's own figure says by
 * how much. So calls of one arena take turns, as they do anyway under its own lock. */
static struct lock *lock_of(const struct arena *arena) {
    static struct lock locks[LOCK_COUNT];
    return &locks[((uintptr_t)arena * 0x9e3779b97f4a7c15 >> 32) % LOCK_COUNT];
}

/* A thread that has a lock counts as inside the recorder, but the arena's calls of the driver are
 * to be recorded. */
static void take_turn(const struct arena *arena) {
    lock_take(lock_of(arena));
    inside_recorder--;
}

static void end_turn(const struct arena *arena) {
    inside_recorder++;
    lock_drop(lock_of(arena));
}

static uint64_t bytes_in_use(struct arena *arena) {
    uint64_t figures[FIGURES_ROOM];
    ((void (*)(struct arena *, uint64_t *))real(arena, GET_FIGURES))(arena, figures);
    return figures[BYTES_IN_USE];
}

struct request {
    struct arena *arena;
    int slot;
    size_t bytes;
    void *stream, *block;
};

static void run(void *context) {
    struct request *request = context;
    void *(*function)(struct arena *, size_t, void *) = real(request->arena, request->slot);
    request->block = function(request->arena, request->bytes, request->stream);
}

static void note_failure(void *context) {
    const struct request *request = context;
    end_turn(request->arena);
    pool_is_exhausted(pool_of(request->arena), request->bytes);
}

HOT static void *serve(struct request *request) {
    struct pool *pool = pool_of(request->arena);
    if (!pool) {
        run(request);
        return request->block;
    }
    take_turn(request->arena);
    uint64_t before = bytes_in_use(request->arena);
    run_watching_for_throw(run, note_failure, request);
    uint64_t bytes = bytes_in_use(request->arena) - before;
    end_turn(request->arena);
    pool_block_made(pool, (uintptr_t)request->block, bytes, 0);
    return request->block;
}

static void *allocate(struct arena *arena, size_t bytes) {
    return serve(&(struct request){arena, ALLOCATE, .bytes = bytes});
}

static void *allocate_on_stream(struct arena *arena, size_t bytes, void *stream) {
    return serve(&(struct request){arena, ALLOCATE_ON_STREAM, bytes, .stream = stream});
}

static void *reserve(struct arena *arena, size_t bytes) {
    return serve(&(struct request){arena, RESERVE, .bytes = bytes});
}

static void run_free(void *context) {
    const struct request *request = context;
    ((void (*)(struct arena *, void *))real(request->arena, FREE))(request->arena, request->block);
}

static void unlock(void *context) {
    end_turn(((const struct request *)context)->arena);
}

HOT static void free_block(struct arena *arena, void *block) {
    struct request request = {arena, .block = block};
    if (!pool_of(arena)) {
        run_free(&request);
        return;
    }
    pool_block_freed(&device_pool, (uintptr_t)block);
    take_turn(arena);
    run_watching_for_throw(run_free, unlock, &request);
    unlock(&request);
}

/* Of the first functions, the subclass overrides just the two that concern streams. A release with
 * more functions than we know may have moved the others. */
static bool is_known(void **plain, void **stream_aware) {
    size_t size = vtable_size(plain);
    if (!stream_aware || size < FEWEST_SLOTS || size > MOST_SLOTS ||
        vtable_size(stream_aware) != size)
        return false;
    for (int slot = ALLOCATE; slot < FEWEST_SLOTS; slot++)
        if ((plain[slot] != stream_aware[slot]) !=
            (slot == IS_STREAM_AWARE || slot == ALLOCATE_ON_STREAM))
            return false;
    return true;
}

static bool hook_class(void **vtable) {
    return patch_slot(&vtable[FREE], free_block) && patch_slot(&vtable[ALLOCATE], allocate) &&
           patch_slot(&vtable[RESERVE], reserve);
}

static struct copy *take_copy(void **plain) {
    for (struct copy *copy = copies; copy < copies + MAX_COPIES; copy++) {
        void **holder = copy->plain;
        if ((!holder || holder == plain || !module_at((uintptr_t)holder)) &&
            atomic_compare_exchange_strong(&copy->plain, &holder, plain))
            return copy;
    }
    return NULL;
}

static bool hook(void **plain) {
    void **stream_aware = vtable_find(plain, "N11onnxruntime19StreamAwareBFCArenaE");
    if (!stream_aware)
        stream_aware = vtable_find(plain, "N11onnxruntime16StreamAwareArenaE");
    struct copy *copy = is_known(plain, stream_aware) ? take_copy(plain) : NULL;
    if (!copy)
        return false;
    copy->stream_aware = stream_aware;
    for (int slot = ALLOCATE; slot < FEWEST_SLOTS; slot++)
        copy->functions[slot] = stream_aware[slot];
    /* The plain class passes an allocation on a stream to its other function. */
    return hook_class(plain) && hook_class(stream_aware) &&
           patch_slot(&stream_aware[ALLOCATE_ON_STREAM], allocate_on_stream);
}

/* The program itself may have it linked in. */
static bool may_have_it(const char *name) {
    return !*name || (strstr(name, "onnxruntime") && !strstr(name, "providers"));
}

/* The library looks this function up in a provider of GPUs, before that makes any arena. */
static void *hook_libraries(void *found) {
    static _Atomic bool is_busy;
    if (atomic_exchange(&is_busy, true))
        return found;
    const void *candidates[2 * MAX_COPIES];
    size_t count = modules_named(may_have_it, candidates, COUNT_OF(candidates));
    for (size_t i = 0; i < count; i++) {
        void **plain = vtable_find(candidates[i], "N11onnxruntime8BFCArenaE");
        if (!plain || plain[FREE] == free_block)
            continue;
        bool has_taken = hook(plain);
        record_pool_hook(&device_pool, has_taken);
        if (!has_taken)
            record_pool_hook(&host_pool, false);
    }
    is_busy = false;
    return found;
}

FRAMEWORK(.package = "/onnxruntime/", .entry = "GetProvider", .hook_entry = hook_libraries);
