#include "preload/stacks/script_frames.h"

#include "preload/stacks/folding.h"
#include "preload/store/store.h"

ledger_ref script_frame_intern(enum language language, ledger_ref function,
                               ledger_ref qualified_name, ledger_ref file, int line,
                               bool is_entry) {
    struct ledger_script_frame frame = {
        .function = function,
        .qualified_name = qualified_name,
        .file = file,
        .line = line > 0 ? (uint32_t)line : 0,
        .language = (uint16_t)language,
        .is_entry = is_entry,
    };
    return record_intern(LEDGER_SCRIPT_FRAME, (const char *)&frame + sizeof frame.entry,
                         sizeof frame - sizeof frame.entry);
}

ledger_ref script_frames_intern(struct script_frames *frames) {
    return stack_intern(LEDGER_SCRIPT_STACK, &frames->truncated, frames->count);
}
