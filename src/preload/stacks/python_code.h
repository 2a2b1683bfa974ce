/* Tells a Python code object from an earlier one at the same address, without reading either. The
 * code type's destructor is wrapped for that. Everything here is thread-safe. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum { CODE_ERAS = 1024, CODE_ALIGNMENT = 16 };

/* Up to here it costs less to read all stacks anew at each end than to look up each code's era. */
enum { FEW_CODE_ENDS = 64 };

extern _Atomic uint32_t code_eras[CODE_ERAS], code_ends;

/* How often any era has changed. It stops at FEW_CODE_ENDS. */
static inline uint32_t python_code_ends(void) {
    return atomic_load_explicit(&code_ends, memory_order_relaxed);
}

/* It changes whenever a code object that was given to python_code_watch has ended at this address,
 * and seldom otherwise. Any value may be passed. */
static inline uint32_t python_code_era(uintptr_t code) {
    return atomic_load_explicit(&code_eras[code / CODE_ALIGNMENT % CODE_ERAS],
                                memory_order_relaxed);
}

/* Call this first. A second call changes nothing. */
void python_code_hook(const char *code_type);

void python_code_watch(const char *code);

/* `listener` gets each code object just before it ends, with the GIL of its interpreter, and
 * perhaps while an error is set. NULL stops that. */
void python_code_listen(void (*listener)(void *code));

/* For when an interpreter's memory goes without its objects' destructors. */
void python_code_end_all(void);
