/* Finds symbols in the loaded modules by reading their dynamic tables. Unlike dlsym it reaches
 * modules in local scope, allocates nothing, and leaves dlerror alone. It takes the loader's list
 * lock, so cache what it returns, under modules_epoch. Never finds the recorder's own exports. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The first definition in load order, or NULL. */
void *elf_find(const char *name);

/* The definition in the module that holds `address`, or NULL. */
void *elf_find_beside(const void *address, const char *name);

/* The definition that code at `caller` would have been bound to without the recorder, or NULL. */
void *elf_find_next(const void *caller, const char *name);

/* The first definition in the module at `caller` and those that it depends on, or NULL. */
void *elf_find_in_dependencies(const void *caller, const char *name);

/* Whether the recorder's export is the first definition after the module at `caller`. */
bool elf_next_is_ours(const void *caller, const char *name);

/* What RTLD_NEXT gives the code at `caller`, if both were loaded at start-up; otherwise NULL. */
void *elf_find_after(const void *caller, const char *name);

/* Whether a definition of this name has this version. */
bool elf_has_version(const void *definition, const char *name, const char *version);
