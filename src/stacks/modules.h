/* The modules that are loaded, as the unwinder needs them. */
#pragma once

#include "ledger/layout.h"

#include <stdbool.h>

struct module {
    uintptr_t start, end; /* of its loaded segments */
    uintptr_t bias;
    const uint8_t *eh_frame_hdr; /* NULL if it has none */
    const char *path;
    const uint8_t *build_id;
    size_t build_id_size;
    bool is_program, is_ours;
    _Atomic bool is_loaded;
    _Atomic uint64_t cached_ref;
    struct module *next;
};

/* Changes when a module is unloaded: whatever is cached by address is then void. Costs two loads.
 */
uint32_t modules_epoch(void);

/* The module that holds `address`, or NULL. The struct is never freed. */
struct module *module_at(uintptr_t address);

/* Its LEDGER_MODULE; 0 without room. */
ledger_ref module_ref(struct module *module);

/* Bracket a dlclose. */
void modules_unload_begin(void);
void modules_unload_end(void);
