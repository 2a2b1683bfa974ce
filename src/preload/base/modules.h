/* The modules that are loaded, as the unwinder needs them. */
#pragma once

#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { MODULE_SEGMENTS = 8 };

struct module {
    uintptr_t start, end; /* of its loaded segments */
    /* The kernel leaves the gaps in a program and in its loader free, and a library may lie there.
     * The last of these takes in any further ones. */
    struct module_segment {
        uintptr_t start, end;
    } segments[MODULE_SEGMENTS];
    size_t segment_count;
    uintptr_t bias;
    const uint8_t *eh_frame_hdr; /* NULL if it has none */
    const char *path;
    const char *loader_name; /* as the loader has it: perhaps relative, or empty */
    const uint8_t *build_id;
    size_t build_id_size;
    bool is_program, is_ours;
    _Atomic bool is_loaded;
    _Atomic uint64_t cached_ref; /* for record_module */
    struct module *next;
};

/* Changes when a module is unloaded: whatever is cached by address is then void.
 */
uint32_t modules_epoch(void);

/* The epoch and, above it, the number of calls of dlclose that are under way. */
extern _Atomic uint64_t modules_state;

/* A quick test, which may say no when modules_epoch would still give `epoch`. */
static inline bool modules_are_at(uint32_t epoch) {
    return atomic_load_explicit(&modules_state, memory_order_acquire) == epoch;
}

/* Changes also when module_at meets a module for the first time. */
uint32_t modules_changes(void);

bool module_contains(const struct module *module, uintptr_t address);

/* The module that holds `address`, or NULL. The struct is never freed. */
struct module *module_at(uintptr_t address);

/* This library; NULL without memory. */
const struct module *module_of_ours(void);

/* Bracket a dlclose. */
void modules_unload_begin(void);
void modules_unload_end(void);

/* Call at start-up. The modules that are loaded then come first in every list, and stay. */
void modules_note_start(void);
size_t modules_at_start(void);
size_t modules_count(void);

/* Whether any module has been loaded since the last call with this variable, which starts at 0. */
bool modules_changed_since(_Atomic uint64_t *seen);

/* Up to `room` modules whose names pass the test, as an address inside each. The program's name is
 * "". */
size_t modules_named(bool (*test)(const char *name), const void **insides, size_t room);

/* Whether this library comes after libc, as when it is opened with dlopen. Its exports then stand
 * in front of nothing. */
bool modules_we_came_late(void);

/* dl_iterate_phdr, made safe against fork. It may be nested. */
int modules_walk(int (*visit)(struct dl_phdr_info *info, size_t size, void *context),
                 void *context);

bool module_holds(const struct dl_phdr_info *info, const void *address);
bool module_is_code(const void *address);

/* What follows this text among the constants of a module; or NULL. */
const char *module_text_in(const struct dl_phdr_info *info, const char *text);
const char *module_text_after(const void *inside, const char *text);

bool module_is_ours(const struct dl_phdr_info *info);

/* The last part of a path. */
const char *module_name(const char *path);
