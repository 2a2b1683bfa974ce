#include "preload/apis/cuda/overheads.h"

#include "preload/apis/cuda/contexts.h"
#include "preload/apis/cuda/graphs.h"
#include "preload/base/lock.h"
#include "preload/store/requests.h"

#include <string.h>

enum {
    MAX_CONTEXTS = 64,
    MAX_POOLS = 64,
    /* Whatever changes the polled figures takes the driver longer than this, so nothing has
     * happened between two calls that are closer. */
    SLOW_WORK_NS = 60000,
    /* Threads that queue for the driver all seem slow, and a poll joins their queue. */
    SHARED_POLL_NS = 2000000,
    DEFAULT_STACK_BYTES = 1024, /* part of what a context costs */
    /* On an H200 the first kernel costs 92 to 140 MiB. Much more is something else's. */
    MOST_FIRST_LAUNCH_BYTES = 256 << 20,
    FIRST_LAUNCHES = 1024,
};

static struct {
    uint32_t generation;
    struct account {
        CUcontext context;
        int64_t bytes[OVERHEAD_COUNT];
        int64_t threads; /* that can be resident on the device, each with a stack */
    } accounts[MAX_CONTEXTS];
    struct driver_pool {
        CUmemoryPool _Atomic handle;
        _Atomic uint16_t memory, device;
        int64_t reserved;
    } pools[MAX_POOLS];
    size_t pools_used; /* all after these are free */
    int64_t graph_reserved[LEDGER_MAX_DEVICES];
    /* A reading costs a round trip to the reporter, and the driver uses again what it got back. So
     * only an object that takes the count beyond where it has been is measured. */
    int live[OVERHEAD_COUNT], measured[OVERHEAD_COUNT];
    bool is_measuring;
    uint64_t next_reading; /* the commands after which the first launches are measured again */
} state;

static struct lock state_lock;
static _Atomic bool is_polling;
static _Atomic uint64_t last_poll_ns;
static THREAD_LOCAL uint64_t last_call_ns, own_poll_ns;
static THREAD_LOCAL bool was_journaled;
READ_MOSTLY static _Atomic uint64_t devices_with_pool;

static void lock_state(void) {
    uint32_t earlier = __atomic_load_n(&state.generation, __ATOMIC_RELAXED);
    if (earlier && earlier != recorder_generation) { /* it is a parent process's */
        lock_reset(&state_lock);
        memset(&state, 0, sizeof state);
        atomic_store(&devices_with_pool, 0);
    }
    lock_take(&state_lock);
    __atomic_store_n(&state.generation, recorder_generation, __ATOMIC_RELAXED);
}

static struct account *account_of(CUcontext context) {
    struct account *unused = NULL;
    for (size_t i = MAX_CONTEXTS; context && i-- > 0;) {
        if (state.accounts[i].context == context)
            return &state.accounts[i];
        if (!state.accounts[i].context)
            unused = &state.accounts[i];
    }
    if (unused)
        unused->context = context;
    return unused;
}

static void set_figure(int64_t *figure, enum overhead overhead, int64_t bytes) {
    if (bytes != *figure)
        record_overhead(overhead, bytes - *figure);
    *figure = bytes;
}

static bool is_worth_measuring(enum overhead overhead, int change) {
    if (overhead == OVERHEAD_CONTEXT)
        return true;
    int live = state.live[overhead] + change;
    return change > 0 ? live > state.measured[overhead] : live < state.measured[overhead] / 2 - 8;
}

struct measurement cuda_measure_begin(struct call *call, enum overhead overhead, int change) {
    struct measurement measurement = {.overhead = overhead};
    if (!call->thread)
        return measurement;
    measurement.change = change;
    lock_state();
    measurement.is_on = !state.is_measuring && is_worth_measuring(overhead, change);
    state.is_measuring |= measurement.is_on;
    bool is_first = !state.live[OVERHEAD_CONTEXT];
    lock_drop(&state_lock);
    if (measurement.is_on) {
        measurement.tracked_before = record_live_bytes();
        /* Before its first context the driver has no figure for a process. */
        measurement.before = is_first && overhead == OVERHEAD_CONTEXT ? 0 : request_driver_bytes();
    }
    return measurement;
}

int64_t cuda_measure_end(struct call *call, struct measurement measurement, CUresult result) {
    if (!measurement.change)
        return 0;
    bool is_wanted = measurement.is_on && measurement.before >= 0 && result == CUDA_SUCCESS;
    int64_t after = is_wanted ? request_driver_bytes() : -1;
    CUcontext context = measurement.context;
    if (after >= 0 && !context)
        context = cuda_current_place(call).context;
    lock_state();
    state.is_measuring &= !measurement.is_on;
    if (result == CUDA_SUCCESS)
        state.live[measurement.overhead] += measurement.change;
    if (measurement.is_on)
        state.measured[measurement.overhead] = state.live[measurement.overhead];
    /* If another thread has allocated meanwhile, the change is not this call's alone. */
    bool is_sound = after >= 0 && record_live_bytes() == measurement.tracked_before;
    struct account *account = is_sound ? account_of(context) : NULL;
    if (account) {
        int64_t *figure = &account->bytes[measurement.overhead];
        int64_t bytes = *figure + after - measurement.before;
        set_figure(figure, measurement.overhead, bytes > 0 ? bytes : 0);
    }
    lock_drop(&state_lock);
    return account ? after - measurement.before : 0;
}

void cuda_forget_overheads(CUcontext context) {
    lock_state();
    struct account *account = account_of(context);
    for (int overhead = 0; account && overhead < OVERHEAD_COUNT; overhead++) {
        set_figure(&account->bytes[overhead], overhead, 0);
        state.measured[overhead] = state.live[overhead];
    }
    if (account)
        *account = (struct account){0};
    if (context && state.live[OVERHEAD_CONTEXT])
        state.live[OVERHEAD_CONTEXT]--;
    lock_drop(&state_lock);
}

static struct driver_pool *pool_entry(CUmemoryPool pool) {
    for (size_t i = 0; i < MAX_POOLS; i++)
        if (atomic_load_explicit(&state.pools[i].handle, memory_order_acquire) == pool)
            return &state.pools[i];
    return NULL;
}

void cuda_watch_pool(CUmemoryPool pool, struct pool_place place) {
    lock_state();
    struct driver_pool *entry = pool_entry(pool) ? NULL : pool_entry(NULL);
    if (entry) {
        entry->memory = place.memory;
        entry->device = place.device;
        atomic_store(&entry->handle, pool);
        state.pools_used += entry == &state.pools[state.pools_used];
    }
    lock_drop(&state_lock);
}

void cuda_forget_pool(struct call *call, CUmemoryPool pool) {
    if (!call->thread || !pool)
        return;
    lock_state();
    struct driver_pool *entry = pool_entry(pool);
    if (entry) {
        set_figure(&entry->reserved, OVERHEAD_POOL_RESERVE, 0);
        atomic_store(&entry->handle, NULL);
    }
    lock_drop(&state_lock);
}

struct pool_place cuda_use_pool(struct call *call, CUmemoryPool pool, CUdevice ordinal) {
    const struct pool_place on_device = {MEMORY_DEVICE, 0};
    if (pool) {
        const struct driver_pool *entry = pool_entry(pool);
        if (!entry)
            cuda_watch_pool(pool, on_device);
        return entry ? (struct pool_place){entry->memory, entry->device} : on_device;
    }
    uint64_t bit = UINT64_C(1) << ordinal % 64;
    if (!(atomic_load_explicit(&devices_with_pool, memory_order_relaxed) & bit) &&
        !cuda_any_capture()) {
        if (DRIVER(call, cuDeviceGetMemPool, &pool, ordinal))
            cuda_watch_pool(pool, on_device);
        atomic_fetch_or(&devices_with_pool, bit);
        last_call_ns = 0;
    }
    return on_device;
}

static int64_t attribute_of(struct call *call, CUdevice_attribute attribute, CUdevice ordinal) {
    int value = 0;
    return DRIVER(call, cuDeviceGetAttribute, &value, attribute, ordinal) ? value : 0;
}

static void poll_stacks(struct call *call, struct cuda_place place) {
    size_t stack_bytes = 0;
    struct account *account = account_of(place.context);
    if (!account || !DRIVER(call, cuCtxGetLimit, &stack_bytes, CU_LIMIT_STACK_SIZE))
        return;
    int64_t extra =
        stack_bytes > DEFAULT_STACK_BYTES ? (int64_t)stack_bytes - DEFAULT_STACK_BYTES : 0;
    if (extra && !account->threads)
        account->threads =
            attribute_of(call, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, place.ordinal) *
            attribute_of(call, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, place.ordinal);
    set_figure(&account->bytes[OVERHEAD_KERNEL_STACKS], OVERHEAD_KERNEL_STACKS,
               extra * account->threads);
}

/* These are whole pools. The reader takes off each block that is in use. */
static void poll_pools(struct call *call, struct cuda_place place) {
    cuuint64_t bytes = 0;
    for (size_t i = 0; i < state.pools_used; i++) {
        struct driver_pool *pool = &state.pools[i];
        CUmemoryPool handle = atomic_load(&pool->handle);
        if (handle && pool->memory == MEMORY_DEVICE &&
            DRIVER(call, cuMemPoolGetAttribute, handle, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
                   &bytes))
            set_figure(&pool->reserved, OVERHEAD_POOL_RESERVE, (int64_t)bytes);
    }
    if (cuda_has_graph_memory() && (size_t)place.ordinal < LEDGER_MAX_DEVICES &&
        DRIVER(call, cuDeviceGetGraphMemAttribute, place.ordinal,
               CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes))
        set_figure(&state.graph_reserved[place.ordinal], OVERHEAD_POOL_RESERVE, (int64_t)bytes);
}

/* The driver loads code, and makes its buffers for that, in calls that we may not see. Nearly all
 * of it comes with the first few kernels. */
static void poll_first_launches(struct cuda_place place) {
    struct account *account = account_of(place.context);
    uint64_t commands = ledger->commands;
    if (commands < state.next_reading || state.is_measuring || !ledger->stream_bits || !account ||
        !account->bytes[OVERHEAD_CONTEXT])
        return;
    state.next_reading = commands < FIRST_LAUNCHES ? 4 * commands : UINT64_MAX;
    int64_t *figure = &account->bytes[OVERHEAD_FIRST_LAUNCH];
    int64_t driver_bytes = request_driver_bytes();
    int64_t bytes = *figure + driver_bytes - (int64_t)record_explained_bytes();
    if (driver_bytes >= 0 && bytes >= 0 && bytes <= MOST_FIRST_LAUNCH_BYTES)
        set_figure(figure, OVERHEAD_FIRST_LAUNCH, bytes);
}

OUT_OF_LINE static void poll_now(struct call *call) {
    /* While one thread polls, the others do not queue up behind it. */
    if (cuda_any_capture() || atomic_exchange(&is_polling, true))
        return;
    struct cuda_place place = cuda_current_place(call);
    /* Another thread may begin a capture now, and a query of a pool would spoil it, unless this
     * thread is exempt. The second exchange puts its own mode back. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (place.context && DRIVER(call, cuThreadExchangeStreamCaptureMode, &mode)) {
        lock_state();
        poll_stacks(call, place);
        poll_pools(call, place);
        poll_first_launches(place);
        lock_drop(&state_lock);
        (void)DRIVER(call, cuThreadExchangeStreamCaptureMode, &mode);
    }
    atomic_store(&is_polling, false);
}

/* Another thread's poll may be dated a little after this call. A thread that is turned away changes
 * the date by a nanosecond, so that the one which polled has to wait as well. */
static bool another_has_just_polled(uint64_t now) {
    uint64_t last = atomic_load_explicit(&last_poll_ns, memory_order_relaxed);
    bool has_polled = last != own_poll_ns && now + SLOW_WORK_NS - last < SHARED_POLL_NS;
    if (has_polled && last % 2 == 0)
        atomic_store_explicit(&last_poll_ns, last + 1, memory_order_relaxed);
    return has_polled;
}

void cuda_poll_overheads(struct call *call) {
    /* A journal takes an allocation, without the time, only in a run of quick and like ones. */
    if (call->api->is_timed && !call->end_ns) {
        was_journaled = true;
        return;
    }
    uint64_t now = call_time(call);
    if (was_journaled && call->api->is_timed)
        last_call_ns = call->start_ns ? call->start_ns : now;
    was_journaled = false;
    if (now - last_call_ns > SLOW_WORK_NS) {
        if (call->api->is_timed && another_has_just_polled(now))
            return; /* and this thread's next call tries again */
        poll_now(call);
        atomic_store_explicit(&last_poll_ns, own_poll_ns = now - now % 2, memory_order_relaxed);
    }
    last_call_ns = now;
}
