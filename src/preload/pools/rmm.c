/* RMM's pool and arena, which are compiled into librmm from 26.06 on. Their callers have the rest
 * from headers, and reach these functions through import slots. Each symbol has the release in its
 * middle, and types that say whether the function is still the one that we know. */
#include "preload/base/modules.h"
#include "preload/pools/blocks.h"
#include "preload/pools/framework.h"
#include "preload/pools/imports.h"
#include "preload/pools/throws.h"

#include <string.h>

enum { ALIGNMENT = 256, MAX_HOST_POOLS = 16 };

struct block {
    uint64_t address;
    size_t bytes;
    bool is_head;
};

struct split_block {
    struct block taken, left;
};

/* A std::optional<size_t>. */
struct optional_size {
    size_t bytes;
    bool is_given;
};

static struct pool device_pool = DEVICE_POOL("RMM", API_CUDA);
static struct pool host_pool = HOST_POOL("RMM", API_CUDA);

static size_t (*_Atomic real_align_up)(size_t bytes, size_t alignment);
static void (*_Atomic real_start_pool)(void *pool, size_t bytes, struct optional_size most);
static struct block (*_Atomic real_expand)(void *pool, size_t bytes, void *list, void *stream);
static struct split_block (*_Atomic real_take)(void *pool, const struct block *from, size_t bytes);
static struct block (*_Atomic real_give_back)(void *pool, uint64_t block, size_t bytes);
static void (*_Atomic real_start_arena)(void *arena, void *upstream, struct optional_size bytes);
static uint64_t (*_Atomic real_allocate)(void *arena, void *stream, size_t bytes, size_t alignment);
static void (*_Atomic real_deallocate)(void *arena, void *stream, uint64_t block, size_t bytes,
                                       size_t alignment);

static void survey(void);

/* The resources whose upstream gives pinned memory, as one of cuDF's does. */
static const void *_Atomic on_host[MAX_HOST_POOLS];
static _Atomic size_t on_host_count;

static struct pool *pool_of(const void *resource) {
    for (size_t i = 0; i < on_host_count && i < MAX_HOST_POOLS; i++)
        if (on_host[i] == resource)
            return &host_pool;
    return &device_pool;
}

static void note_segment(const void *resource, uint64_t serial_before) {
    if (record_took_host_memory_since(serial_before) && pool_of(resource) != &host_pool)
        on_host[on_host_count++ % MAX_HOST_POOLS] = resource;
    pool_segment_made(pool_of(resource), serial_before);
}

/* The module that makes a resource has the code that will call it, and may be new. */
static void note_new_resource(const void *resource) {
    survey();
    for (size_t i = 0; i < MAX_HOST_POOLS; i++)
        atomic_compare_exchange_strong(&on_host[i], &(const void *){resource}, NULL);
}

static void start_pool(void *pool, size_t bytes, struct optional_size most) {
    note_new_resource(pool);
    uint64_t before = record_last_serial();
    real_start_pool(pool, bytes, most);
    note_segment(pool, before);
}

/* It is the first member of its resource. */
static void start_arena(void *arena, void *upstream, struct optional_size bytes) {
    note_new_resource(arena);
    uint64_t before = record_last_serial();
    real_start_arena(arena, upstream, bytes);
    note_segment(arena, before);
}

/* RMM's statistics count what was asked for, which the pool has rounded up by the time we see it.
 */
static THREAD_LOCAL size_t last_rounded;

static size_t align_up(size_t bytes, size_t alignment) {
    last_rounded = bytes;
    return real_align_up(bytes, alignment);
}

static size_t asked_for(size_t rounded) {
    return rounded - last_rounded < ALIGNMENT ? last_rounded : rounded;
}

static struct split_block take(void *pool, const struct block *from, size_t bytes) {
    pool_block_made(pool_of(pool), from->address, asked_for(bytes), 0);
    return real_take(pool, from, bytes);
}

static struct block give_back(void *pool, uint64_t block, size_t bytes) {
    pool_block_freed(&device_pool, block);
    return real_give_back(pool, block, bytes);
}

struct request {
    void *resource, *stream, *free_list;
    size_t bytes, bytes_asked, alignment;
    struct block answer;
};

static void note_failure(void *context) {
    const struct request *request = context;
    pool_is_exhausted(pool_of(request->resource), request->bytes_asked);
}

static void run_expand(void *context) {
    struct request *request = context;
    request->answer =
        real_expand(request->resource, request->bytes, request->free_list, request->stream);
}

static struct block expand(void *pool, size_t bytes, void *free_list, void *stream) {
    struct request request = {pool, stream, free_list, .bytes = bytes,
                              .bytes_asked = asked_for(bytes)};
    uint64_t before = record_last_serial();
    run_watching_for_throw(run_expand, note_failure, &request);
    note_segment(pool, before);
    last_rounded = request.bytes_asked;
    return request.answer;
}

static void run_allocate(void *context) {
    struct request *request = context;
    request->answer.address =
        real_allocate(request->resource, request->stream, request->bytes_asked, request->alignment);
}

static uint64_t allocate(void *arena, void *stream, size_t bytes, size_t alignment) {
    struct request request = {arena, stream, .bytes_asked = bytes, .alignment = alignment};
    run_watching_for_throw(run_allocate, note_failure, &request);
    pool_block_made(pool_of(arena), request.answer.address, bytes, 0);
    return request.answer.address;
}

static void deallocate(void *arena, void *stream, uint64_t block, size_t bytes, size_t alignment) {
    pool_block_freed(&device_pool, block);
    real_deallocate(arena, stream, block, bytes, alignment);
}

#define OF_POOL "25pool_memory_resource_impl"
#define OF_ARENA "26arena_memory_resource_impl"
#define DIVERT(middle, end, function) \
    { "_ZN3rmm", middle, end, function, (void *_Atomic *)&real_##function, false }

/* A stream's type has changed its name, and has always been one pointer. */
static const struct diversion diversions[] = {
    DIVERT(OF_POOL "10free_blockE", "EPvm", give_back),
    DIVERT(OF_ARENA "10deallocateE", "stream_refEPvmm", deallocate),
    DIVERT(OF_POOL "15initialize_poolE", "EmSt8optionalImE", start_pool),
    DIVERT("12global_arenaC1E", "ESt8optionalImE", start_arena),
    DIVERT(OF_POOL "11expand_poolEmR", "stream_refE", expand),
    DIVERT(OF_POOL "11expand_poolEmR", "cuda_stream_viewE", expand),
    DIVERT(OF_POOL "19allocate_from_blockERK", "5blockEm", take),
    DIVERT(OF_ARENA "8allocateE", "stream_refEmm", allocate),
    {"_ZN3rmm", "8align_upE", "Emm", align_up, (void *_Atomic *)&real_align_up, true},
};

static bool is_library(const char *name) {
    return strncmp(name, "librmm.", strlen("librmm.")) == 0 ||
           strncmp(name, "librmm-", strlen("librmm-")) == 0;
}

static void survey(void) {
    static _Atomic uint64_t surveyed;
    const void *library = NULL;
    if (!modules_named(is_library, &library, 1) || !modules_changed_since(&surveyed))
        return;
    if (!imports_find(library, diversions, COUNT_OF(diversions)) ||
        !imports_divert(diversions, COUNT_OF(diversions)))
        record_pool_hook(&device_pool, false);
}

FRAMEWORK(.package = "/rmm/", .survey = survey);
