/* Finds a ledger entry by its content, so that each string, stack, site and note is stored once.
 * Call with the recorder's lock held. */
#pragma once

#include "shared/ledger.h"

#include <stddef.h>

/* The entry of this type that starts, after its head, with `key`. A new one has `size` bytes after
 * its head, zero beyond the key. Returns 0 when there is no room. */
ledger_ref intern(enum ledger_type type, const void *key, size_t key_size, size_t size);

/* The entry that is just these bytes, if there is one already; or 0. */
ledger_ref intern_find(enum ledger_type type, const void *bytes, size_t size);

/* For a forked child. */
void intern_forget(void);
