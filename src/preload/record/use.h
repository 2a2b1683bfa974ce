/* What the wrappers of launches and copies tell the recorder: that the program works, and which
 * blocks it uses. Only blocks that may be part of a pile are watched. Every function is
 * thread-safe, and may be called before the recorder has started. */
#pragma once

#include "preload/record/recorder.h"
#include "shared/pile.h"

/* The top `bits` of a hash. */
static inline size_t hash_of_word(uint64_t word, int bits) {
    return word * 0x9e3779b97f4a7c15 >> (64 - bits);
}

/* `bytes` need not be aligned. */
static inline uint64_t word_at(const void *bytes, size_t index) {
    uint64_t word = 0;
    memcpy(&word, (const char *)bytes + index * sizeof word, sizeof word);
    return word;
}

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
void use_count_write(struct key buffer);

static inline void use_count_stream(const void *stream) {
    uint64_t bit = UINT64_C(1) << hash_of_word((uintptr_t)stream, 6);
    if (recorder_is_started() &&
        !(atomic_load_explicit(&ledger->stream_bits, memory_order_relaxed) & bit))
        atomic_fetch_or(&ledger->stream_bits, bit);
}

enum { FOLLOWED_BITS = 12 };
extern _Atomic uint64_t followed_bits[(1 << FOLLOWED_BITS) / 64];

static inline bool use_may_follow(uint64_t handle) {
    size_t index = hash_of_word(handle, FOLLOWED_BITS);
    return atomic_load_explicit(&followed_bits[index / 64], memory_order_relaxed) >> index % 64 & 1;
}

void use_followed_handle(struct key key);

/* Work goes to a handle without a size, or an event is waited for or asked about. */
static inline void use_handle(struct key key) {
    if (use_may_follow(key.handle))
        use_followed_handle(key);
}

/* While it is above 0, this thread uses no handle: it only clears up. */
extern THREAD_LOCAL unsigned use_ignored_waits;

/* From now on a use of `part`, such as a function, is one of `whole`, which may itself be a part.
 */
void use_note_part(const void *part, struct key whole);

/* Whether the watched blocks may be, or become, a pile. The functions below are of use only then.
 */
static inline bool use_is_wanted(void) {
    return recorder_is_started() && ledger_reads_use(ledger) && !inside_recorder;
}

void use_address(uint64_t address);

/* Takes each aligned word of a kernel's parameter for an address. `parameter` is the same
 * number for each launch of one kernel's parameter, and another for any other; or 0, if the
 * timeline need not know which words are padding. */
void use_words(const void *bytes, size_t size, uint64_t parameter);

/* A buffer that is named by its handle, and the one that it is a view of. */
void use_object(struct key object);

/* Virtual memory has been mapped. Commands name it by that address if it is mapped only once, and
 * whole at the start of a range. Further on in a range, a kernel may reach it from the start. */
void use_note_mapping(struct key physical, struct key range, uint64_t bytes);

/* The block has been kept until now by a command that needed it. */
void use_lasted_until_now(uint64_t address);

/* From now on the block at this address can be used without a command that names it. */
void use_escapes(uint64_t address, enum unseen_reason reason);

/* The same for the blocks whose addresses are in a table that is copied to the device. If it cannot
 * be read, any block may be in it. Its protection must not change during the call. */
void use_escapes_in(const void *bytes, size_t size);
bool use_may_escape(void); /* whether that is worth calling */

/* The same for all blocks with up to this serial. */
void use_escapes_up_to(uint64_t serial, enum unseen_reason reason);

/* An OpenCL kernel keeps its arguments from one launch to the next. Call these whether or not use
 * is wanted. `value` is a handle or a pointer, or 0 for anything else. Handles are looked up in
 * `objects`. */
void use_set_argument(const void *kernel, unsigned index, uint64_t value, enum scope objects);
void use_arguments_of(const void *kernel, enum scope objects);
void use_forget_arguments(const void *kernel);
