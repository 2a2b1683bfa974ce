/* Reads a module's call frame information (.eh_frame), and boils it down to the three things that a
 * backtrace needs: where the caller's stack pointer, return address and frame pointer are. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum cfi_base {
    BASE_NONE, /* for the frame pointer: unchanged. Otherwise: the stack ends here */
    BASE_CFA,
    BASE_SP,
    BASE_FP,
    BASE_LOST, /* somewhere that we do not follow */
};

struct cfi_place {
    int32_t offset;
    enum cfi_base base : 8;
};

struct cfi_rule {
    struct cfi_place cfa; /* the caller's stack pointer */
    struct cfi_place return_address, frame_pointer;
    bool cfa_is_loaded; /* from its place, as in a realigned frame */
    bool is_signal_frame;
};

/* The rule for the instruction at `pc`. Where there is none, its `cfa.base` is BASE_NONE. */
struct cfi_rule cfi_rule_at(const uint8_t *eh_frame_hdr, uintptr_t pc);
