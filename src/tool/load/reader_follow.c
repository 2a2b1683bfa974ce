/* Works ahead on a live ledger. It reads single entries from the file, because a copy of the whole
 * would cost too much to take several times a second. */
#include "tool/load/reader_copy.h"

#include "tool/base/memory.h"

#include <stdlib.h>

enum { LARGEST_ENTRY_BYTES = 1 << 20 };

/* Returns the entry with a NUL after it, to be freed; or NULL. */
static void *read_entry(int descriptor, uint64_t ref, enum ledger_type type) {
    struct ledger_entry head;
    if (ref < sizeof(struct ledger_header) ||
        ledger_pread(descriptor, &head, sizeof head, ref) != sizeof head || head.type != type ||
        !ledger_entry_end(head, ref, ref + LARGEST_ENTRY_BYTES))
        return NULL;
    struct ledger_entry *entry = memory_alloc(head.size + 1, 1);
    ledger_pread(descriptor, entry, head.size, ref);
    *entry = head;
    return entry;
}

struct text ledger_read_bytes(int descriptor, ledger_ref ref) {
    struct ledger_string *string = read_entry(descriptor, ref, LEDGER_STRING);
    struct text text = {.size = string ? LEDGER_ITEM_COUNT(string, text) : 0};
    text.bytes = memcpy(memory_alloc(text.size + 1, 1), string ? string->text : "", text.size);
    free(string);
    return text;
}

char *ledger_read_string(int descriptor, ledger_ref ref) {
    return ledger_read_bytes(descriptor, ref).bytes;
}

static struct symbol_module *open_module(int descriptor, uint64_t ref, struct symbols *symbols) {
    struct ledger_module *module = read_entry(descriptor, ref, LEDGER_MODULE);
    if (!module)
        return NULL;
    char *path = ledger_read_string(descriptor, module->path);
    struct ledger_string *id = read_entry(descriptor, module->build_id, LEDGER_STRING);
    struct symbol_module *opened =
        symbols_module(symbols, path, id ? id->text : NULL, id ? LEDGER_ITEM_COUNT(id, text) : 0);
    free(id);
    free(path);
    free(module);
    return opened;
}

/* Moves `*position` past the next entry of this type, and returns where that is; or 0. */
static uint64_t next_entry(int descriptor, uint64_t *position, uint64_t limit,
                           enum ledger_type type) {
    if (!*position)
        *position = sizeof(struct ledger_header);
    while (*position < limit) {
        uint64_t ref = *position;
        struct ledger_entry head = {0};
        ledger_pread(descriptor, &head, sizeof head, ref);
        uint64_t end = ledger_entry_end(head, ref, limit);
        if (!end)
            break;
        *position = end;
        if (head.type == type)
            return ref;
    }
    return 0;
}

void ledger_follow_modules(struct ledger_follower *follower, int descriptor, uint32_t used,
                           struct symbols *symbols) {
    uint64_t ref = 0;
    while ((ref = next_entry(descriptor, &follower->modules_end, used, LEDGER_MODULE)))
        open_module(descriptor, ref, symbols);
}

bool ledger_follow_stack(struct ledger_follower *follower, int descriptor,
                         struct symbols *symbols) {
    uint64_t ref =
        next_entry(descriptor, &follower->stacks_end, follower->modules_end, LEDGER_NATIVE_STACK);
    struct ledger_native_stack *stack = read_entry(descriptor, ref, LEDGER_NATIVE_STACK);
    struct symbol_module *module = NULL;
    for (size_t i = 0; stack && i < LEDGER_ITEM_COUNT(stack, frames); i++) {
        const struct ledger_native_frame *frame = &stack->frames[i];
        if (i == 0 || frame->module != frame[-1].module)
            module = open_module(descriptor, frame->module, symbols);
        if (module)
            symbols_find(module, ledger_instruction(frame));
    }
    free(stack);
    return ref != 0;
}
