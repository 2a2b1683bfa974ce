/* Changes the pointers through which a loaded module makes its calls. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Stores a pointer in a module's data, though the loader may have made that read-only. It first
 * waits for any dlopen in progress, so it is not for use inside modules_walk. Returns false if the
 * slot cannot be written. */
bool patch_slot(void **slot, void *value);

struct patch {
    void **slot;
    void *value;
    void *subject; /* for `finish` */
};

/* Slots are found inside modules_walk, a few at a time, and changed outside it. */
struct patches;

/* Returns true when there is no room for more. */
bool patches_add(struct patches *patches, struct patch patch);

struct patcher {
    size_t first_module;
    /* Adds the module's slots that are still to be changed. It stops, and returns true, when
     * patches_add does. */
    bool (*gather)(const struct dl_phdr_info *info, struct patches *patches, const void *context);
    /* If set, it has the last word on the value, outside the walk. NULL leaves the slot alone. */
    void *(*finish)(struct patch patch);
    const void *context;
};

/* Returns whether every slot was changed. */
bool patch_modules(struct patcher patcher);

/* Where the loader has put, or will put, the address of a function that a module names. */
struct import {
    const char *name;
    void **slot;
    bool is_defined_here;
    bool is_lazy; /* the loader leaves it unbound until the first call, unless it is told not to */
};

/* For use inside modules_walk. It stops, and returns true, when `visit` does. */
bool imports_visit(const struct dl_phdr_info *info,
                   bool (*visit)(const struct import *import, void *context), void *context);
