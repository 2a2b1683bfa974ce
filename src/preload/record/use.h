/* What the wrappers of launches and copies tell the recorder: that the program works, and which
 * blocks it uses. Only blocks that may be part of a pile are watched. Every function is
 * thread-safe, and may be called before the recorder has started. */
#pragma once

#include "preload/record/recorder.h"
#include "shared/pile.h"

/* Moves the work clock. A locked instruction would wait for the last launch's writes to reach the
 * device. Without the lock, two threads may count one command between them, which does no harm. */
static inline void use_count_command(void) {
    if (!recorder_is_started())
        return;
#if defined(__x86_64__)
    __asm__ volatile("incq %0" : "+m"(*(uint64_t *)&ledger->commands));
#else
    atomic_fetch_add_explicit(&ledger->commands, 1, memory_order_relaxed);
#endif
}

/* Filling a buffer that has just been made is no work. Coming back to an older one is. */
void use_count_write(uint64_t handle);

static inline void use_count_stream(const void *stream) {
    uint64_t bit = UINT64_C(1) << ((uintptr_t)stream * 0x9e3779b97f4a7c15 >> 58);
    if (recorder_is_started() &&
        UNLIKELY(!(atomic_load_explicit(&ledger->stream_bits, memory_order_relaxed) & bit)))
        atomic_fetch_or(&ledger->stream_bits, bit);
}

/* Whether the watched blocks may be, or become, a pile. The functions below are of use only then.
 */
static inline bool use_is_wanted(void) {
    return recorder_is_started() && ledger_reads_use(ledger) && !inside_recorder;
}

void use_address(uint64_t address);

/* Takes each aligned word of a kernel's parameter for an address. */
void use_words(const void *bytes, size_t size);

/* An OpenCL memory object, and the one that it is a view of. */
void use_object(uint64_t handle);

/* The block has been kept until now by a command that needed it. */
void use_lasted_until_now(uint64_t address);

/* From now on the block at this address can be used without a command that names it. */
void use_escapes(uint64_t address);

/* The same for the blocks whose addresses are in a table that is copied to the device. If it cannot
 * be read, any block may be in it. Its protection must not change during the call. */
void use_escapes_in(const void *bytes, size_t size);
bool use_may_escape(void); /* whether that is worth calling */

/* The same for all blocks with up to this serial. */
void use_escapes_up_to(uint64_t serial);

/* An OpenCL kernel keeps its arguments from one launch to the next. Call these whether or not use
 * is wanted. `value` is a handle or a pointer, or 0 for anything else. */
void use_set_argument(const void *kernel, unsigned index, uint64_t value);
void use_arguments_of(const void *kernel);
void use_forget_arguments(const void *kernel);
