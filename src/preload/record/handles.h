/* The table of live handles: from a handle and its scope to a 32-bit value, which for most scopes
 * is the handle's record. Call with the recorder's lock held. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* The value's place, good until the handle is removed or another is inserted. For a handle that is
 * not in the table it is NULL. A handle whose value is 0 may be forgotten. */
uint32_t *handles_find(uint64_t handle, uint32_t scope);

/* The same, after adding the handle with a value of 0 if need be; NULL when there is no memory. */
uint32_t *handles_insert(uint64_t handle, uint32_t scope);

void handles_remove(uint32_t *value);

/* Starts to fetch what the next call with this handle needs. It takes no lock. */
void handles_prefetch(uint64_t handle, uint32_t scope);

/* Whether a search is likely to miss the cache. It may be read without the lock. */
extern _Atomic bool handles_are_many;

/* The value that this handle probably has, in whichever scope. It may be another handle's, or 0. */
uint32_t handles_guess(uint64_t handle);

/* Each handle whose value is not 0. */
void handles_visit(void (*visit)(uint64_t handle, uint32_t scope, uint32_t value));

/* For a forked child. */
void handles_forget(void);
