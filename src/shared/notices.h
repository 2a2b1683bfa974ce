/* What a report has to admit, or to remark. A notice is one of these, with a subject and a number
 * where its comment names them. tool/render/notices.c has the sentences. */
#pragma once

#include <stdbool.h>

enum notice_type {
    /* Blind spots: with any of these, no report is clean. */
    BLIND_DEEPLY_BOUND,    /* a module */
    BLIND_OTHER_NAMESPACE, /* a module */
    BLIND_LOADED_LATE,
    BLIND_NO_CALL_SEEN,    /* an API */
    BLIND_API_NOT_BUILT,   /* an API */
    BLIND_TOO_MANY_COPIES, /* a call */
    BLIND_NEWER_CALL,      /* a call, and its CUDA version */
    BLIND_LOOKED_UP,       /* a call */
    BLIND_GRAPH_UNREAD,
    BLIND_LEDGER_CUT, /* the number of bytes lost */
    BLIND_LEDGER_DAMAGED,
    BLIND_STORED, /* a whole sentence, from a stored report */

    /* Remarks, which leave the counts exact. With the first two, a leak may be out of sight. */
    REMARK_VIDEO_BUFFERS,   /* the library that makes them */
    REMARK_POOL_NOT_HOOKED, /* its library, and 1 for a pool of pinned memory */
    REMARK_NO_JVMTI,
    REMARK_UNKNOWN_PYTHON, /* an interpreter, and the newest minor version that is known */
    REMARK_PHASES_CUT,     /* the number that were kept */
    REMARK_STACKS_FOLDED,  /* the number that were kept whole */
    REMARK_WALK_CUT,
    REMARK_MODULE_CHANGED, /* a module */
    REMARK_UNKNOWN_KIND,
    REMARK_RULE_SHARED, /* a suppression file, and a line */
    REMARK_BOUND_LATE,  /* a module */
    REMARK_STORED,      /* a whole sentence, from a stored report or a parser */
    NOTICE_COUNT,
};

static inline bool notice_is_blind_spot(enum notice_type type) {
    return type <= BLIND_STORED;
}
