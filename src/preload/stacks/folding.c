#include "preload/stacks/folding.h"

#include "preload/store/intern.h"
#include "preload/store/store.h"

#include <string.h>

enum { WHOLE_STACKS = 1 << 15, STACKS_PER_HALVING = 1 << 12, FIRST_DEPTH = 128 };

/* Under the recorder's lock. */
static struct tally { uint32_t generation, stacks; } tallies[2];

/* Returns how many are left. */
static size_t fold(char *frames, size_t frame_size, size_t count, size_t most) {
    size_t kept = 0;
    for (size_t i = 0; i < count && kept < most; i++) {
        size_t earlier = 0;
        while (earlier < kept &&
               memcmp(frames + earlier * frame_size, frames + i * frame_size, frame_size) != 0)
            earlier++;
        if (earlier == kept)
            memmove(frames + kept++ * frame_size, frames + i * frame_size, frame_size);
    }
    return kept;
}

ledger_ref stack_intern(enum ledger_type type, void *body, size_t frame_count) {
    bool is_native = type == LEDGER_NATIVE_STACK;
    size_t head =
        (is_native ? sizeof(struct ledger_native_stack) : sizeof(struct ledger_script_stack)) -
        sizeof(struct ledger_entry);
    size_t frame_size = is_native ? sizeof(struct ledger_native_frame) : sizeof(ledger_ref);
    size_t size = head + frame_count * frame_size;
    struct tally *tally = &tallies[is_native];
    recorder_lock();
    if (tally->generation != recorder_generation)
        *tally = (struct tally){.generation = recorder_generation};
    ledger_ref ref = intern_find(type, body, size);
    if (!ref && tally->stacks >= WHOLE_STACKS) {
        uint32_t halvings = (tally->stacks - WHOLE_STACKS) / STACKS_PER_HALVING;
        size_t most = halvings < __builtin_ctz(FIRST_DEPTH) ? FIRST_DEPTH >> halvings : 1;
        size_t kept = fold((char *)body + head, frame_size, frame_count, most);
        /* The head is `truncated`. */
        *(unsigned char *)body |= kept == most && kept < frame_count;
        size = head + kept * frame_size;
        ref = intern_find(type, body, size);
    }
    bool is_first_folded = !ref && tally->stacks++ == WHOLE_STACKS;
    ref = ref ? ref : intern(type, body, size, size);
    recorder_unlock();
    if (is_first_folded)
        record_notice(REMARK_STACKS_FOLDED, NULL, WHOLE_STACKS);
    return ref;
}
