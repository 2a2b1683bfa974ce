/* Growing a ledger's file, which the recorder does itself or asks the reporter for. */
#pragma once

#include <stddef.h>
#include <sys/statvfs.h>

/* What a ledger_ref can reach, or less under `ulimit -f`: going past that raises SIGXFSZ. */
size_t ledger_largest_size(void);

/* SIZE_MAX for a file system without a size. */
size_t ledger_free_bytes(const struct statvfs *space);

/* Allocates the file's blocks from `from` up to `to`. Returns 0 or an errno. */
int ledger_extend(int descriptor, size_t from, size_t to);
