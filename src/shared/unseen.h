/* Why the use of a block may have been out of sight. The quoted names appear in JSON reports. */
#pragma once

#include "shared/kinds.h"

#define UNSEEN_REASONS(X)                                                                  \
    X(UNWATCHED, "unwatched")   /* it was too young, or one of too few, to be worth it */  \
    X(KIND, "kind")             /* no command names a handle of its kind */                \
    X(PARAMETERS, "parameters") /* the driver does not tell a kernel's */                  \
    X(GRAPH, "graph")           /* one that cannot be read, or that the device launches */ \
    X(COMMAND, "command")       /* one that does not say what it uses */                   \
    X(UNREADABLE, "unreadable") /* memory that the CPU may not read, and may be a table */ \
    X(TABLE, "table")           /* its address is in memory that kernels read */           \
    X(TEXTURE, "texture")                                                                  \
    X(EXPORTED, "exported")

#define AS_UNSEEN(constant, name) UNSEEN_##constant,
enum unseen_reason { UNSEEN_REASONS(AS_UNSEEN) UNSEEN_COUNT };
