/* What the readers of each language's stack share. A reader first reduces the stack to one key,
 * which is cheap, and looks names and lines up only for a key that the cache has not seen. */
#pragma once

#include "preload/stacks/generated.h"
#include "preload/stacks/key_cache.h"
#include "shared/ledger.h"

#include <stdbool.h>
#include <stddef.h>

/* A stack being built. From `truncated` on, it is laid out as a LEDGER_SCRIPT_STACK. */
struct script_frames {
    struct name file, function; /* working memory */
    char true_name[128];        /* of its innermost frame that is stored by its shape; or "" */
    uint32_t count;
    uint32_t truncated;
    ledger_ref frames[];
};

/* Each returns 0 when the ledger has no room. */
ledger_ref script_frame_intern(enum language language, ledger_ref function,
                               ledger_ref qualified_name, ledger_ref file, int line, bool is_entry);
ledger_ref script_frames_intern(struct script_frames *frames);
