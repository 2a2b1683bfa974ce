#include "preload/hook/bracket.h"

#include "preload/hook/blind.h"
#include "preload/process/lifecycle.h"

OUT_OF_LINE static void begin_slowly(struct call *call, struct api *api, uint64_t subject) {
    call->thread = NULL;
    if (inside_recorder) {
        if (recorder_is_started())
            count_dropped();
        return;
    }
    if (!recorder_is_started()) {
        /* What a child releases before it has made anything is its parent's. */
        if ((subject && recorder_has_inherited_handles()) || !recorder_start())
            return;
        blind_check_at_start();
    }
    call_enter(call, api, subject);
}

FLAT void call_begin(struct call *call, struct api *api, uint64_t subject) {
    if (!call_try_enter(call, api, subject))
        begin_slowly(call, api, subject);
}
