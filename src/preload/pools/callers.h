/* A framework may allocate on threads of its own, while its caller waits. If there is only one such
 * caller, its stack stands for theirs. */
#pragma once

#include "preload/hook/bracket.h"

/* The number of waiting callers and, below that, the sum of their stacks: with one, its stack. */
typedef _Atomic uint64_t waiting_callers;

#define ONE_CALLER (UINT64_C(1) << 48)

/* Returns this thread's stack, or 0, which callers_leave is to be given. */
static inline ledger_ref callers_join(waiting_callers *callers, struct api *api) {
    struct call call = {0};
    if (recorder_is_started())
        call_begin(&call, api, 0);
    ledger_ref stack = record_script_stack(&call);
    call_end(&call);
    *callers += ONE_CALLER + stack;
    return stack;
}

static inline void callers_leave(waiting_callers *callers, ledger_ref stack) {
    *callers -= ONE_CALLER + stack;
}

/* 0 unless there is exactly one. */
static inline ledger_ref callers_only_stack(uint64_t callers) {
    return callers / ONE_CALLER == 1 ? (ledger_ref)callers : 0;
}
