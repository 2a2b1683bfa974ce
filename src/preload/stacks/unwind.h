/* Walks the calling thread's stack by the modules' call frame information. It needs no frame
 * pointers, takes no lock once a return address has been seen, and never reads memory that is not
 * mapped: where the information is missing or wrong, the stack just ends.
 *
 * libunwind would export _Unwind_*, and does not tell which words of the stack it read. */
#pragma once

#include "preload/base/modules.h"
#include "preload/stacks/stack_pages.h"
#include "shared/ledger.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct registers {
    uintptr_t pc, sp, fp;
};

/* A macro, because they must be those of a frame that lasts for the whole walk. */
#if defined(__x86_64__)
#define READ_REGISTERS(r)                                                        \
    __asm__ volatile("mov %%rsp, %0\n\tmov %%rbp, %1\n\tlea 0(%%rip), %2\n\tnop" \
                     : "=&r"((r).sp), "=&r"((r).fp), "=r"((r).pc)                \
                     : "r"(__builtin_frame_address(0)))
#else
#define READ_REGISTERS(r)                                               \
    __asm__ volatile("mov %0, sp\n\tmov %1, x29\n\tadr %2, 1f\n1:\tnop" \
                     : "=&r"((r).sp), "=&r"((r).fp), "=r"((r).pc)       \
                     : "r"(__builtin_frame_address(0)))
#endif

/* Stands for one address in one module, for the life of the process. */
typedef uintptr_t frame_id;

/* A thread's copies of the rules of plain frames, by stack pointer. Stacks that differ still share
 * most frames, and here each rule is found without waiting for a return address to be loaded. Zero
 * it at first, and whenever a module has been unloaded. */
struct trail {
    struct plain_frame {
        uintptr_t pc;                          /* a return address */
        frame_id id;                           /* 0 for one of the recorder's own */
        int32_t cfa;                           /* from the stack pointer, or the frame pointer */
        int32_t return_address, frame_pointer; /* from the CFA; the latter is 0 if not saved */
        bool is_from_fp;
    } frames[512];
};

struct walk {
    struct readable *readable;
    struct trail *trail; /* may be NULL */
    frame_id *frames;
    size_t max_frames;
    uintptr_t *words; /* the addresses of those words of the stack that the walk depended on */
    size_t max_words;

    /* Results. Where `word_count` is above `max_words`, not all were kept. */
    size_t frame_count, word_count;
    uint64_t key; /* of the frames, for key_cache.h */
    bool truncated;
};

/* Leaves out the recorder's own frames. The same registers and the same words give the same walk.
 */
void unwind(struct registers registers, struct walk *walk);

/* An address inside the frame's current instruction; 0 for code of no module. */
uintptr_t unwind_address(frame_id frame);
struct ledger_native_frame unwind_describe(frame_id frame);
