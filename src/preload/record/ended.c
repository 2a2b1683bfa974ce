/* A cache of the handles that were released last. A newer handle may push one out: its second
 * release is then reported as that of an unknown handle. */
#include "preload/record/state.h"

#include <string.h>

enum { ENDED_BITS = 12 };

static struct ended {
    _Atomic uint64_t handle;
    _Atomic ledger_ref site;
} ended[1 << ENDED_BITS];

static struct ended *place_of(uint64_t handle) {
    return &ended[handle * 0x9e3779b97f4a7c15 >> (64 - ENDED_BITS)];
}

void ended_add(uint64_t handle, ledger_ref site) {
    struct ended *place = place_of(handle);
    atomic_store_explicit(&place->site, site, memory_order_relaxed);
    atomic_store_explicit(&place->handle, handle, memory_order_release);
}

void ended_remove(uint64_t handle) {
    struct ended *place = place_of(handle);
    if (atomic_load_explicit(&place->handle, memory_order_relaxed) == handle)
        atomic_store_explicit(&place->handle, 0, memory_order_relaxed);
}

ledger_ref ended_site(uint64_t handle) {
    struct ended *place = place_of(handle);
    if (!handle || atomic_load_explicit(&place->handle, memory_order_acquire) != handle)
        return 0;
    return atomic_load_explicit(&place->site, memory_order_relaxed);
}

void ended_forget(void) {
    memset(ended, 0, sizeof ended);
}
