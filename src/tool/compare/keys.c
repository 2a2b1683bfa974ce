#include "tool/compare/keys.h"

#include "tool/model/holders.h"
#include "tool/model/names.h"

uint64_t key_of_functions(const struct site *site, bool user_frames_only) {
    uint64_t key = key_with_number(key_with_text(site->kind, site->api), site->is_released);
    bool has_frames = false;
    for (size_t i = 0; i < site->stack.count; i++) {
        const struct frame *frame = &site->stack.frames[i];
        if (user_frames_only && !frame->is_user)
            continue;
        /* Two builds of a program often differ in name. */
        const char *module = frame->in_program ? "" : frame->module;
        key = key_with_text(key, frame->function);
        key = key_with_text(key, base_name(*frame->file ? frame->file : module));
        has_frames = true;
    }
    return has_frames || !user_frames_only ? key : 0;
}

uint64_t key_of_singleton(const struct site *site) {
    const struct holder *holder = site_holder(site);
    int own = innermost_user_frame(&site->stack);
    if (!holder || *holder->local_of || own < 0 ||
        site->judged.trend.conclusion >= CONCLUSION_GROWING)
        return 0;
    uint64_t key = key_with_text(key_with_text(site->kind, site->api), holder->path);
    key = key_with_text(key, site->stack.frames[own].function);
    return key_with_text(key, base_name(site->stack.frames[own].file));
}

uint64_t position_of(const struct frame *frame) {
    return frame->line ? frame->line : frame->offset;
}

uint64_t key_of_positions(const struct site *site, bool user_frames_only) {
    uint64_t key = 0;
    for (size_t i = 0; i < site->stack.count; i++) {
        if (!user_frames_only || site->stack.frames[i].is_user)
            key = key_with_number(key, position_of(&site->stack.frames[i]));
    }
    return key;
}

uint64_t key_of_offsets(const struct site *site) {
    uint64_t key = 0;
    for (size_t i = 0; i < site->stack.count; i++) {
        if (site->stack.frames[i].offset)
            key = key_with_number(key, site->stack.frames[i].offset);
    }
    return key;
}

uint64_t key_of_entry(const struct site *site) {
    uint64_t key = key_with_number(key_with_text(site->kind, site->api), site->judged.owner);
    for (size_t i = 0; i < site->stack.count; i++) {
        if (site->stack.frames[i].is_user || site->judged.user_frame < 0)
            key = key_with_frame(key, &site->stack.frames[i]);
    }
    return key;
}

uint64_t key_of_process(const struct process *process) {
    uint64_t key = key_with_text(key_with_number(0, process->pid), process->host);
    return key_with_text(key_with_number(key, process->rank), process->started);
}

void site_copy_identity(struct site *to, const struct site *from) {
    to->api = from->api;
    to->kind = from->kind;
    to->memory = from->memory;
    to->stack = from->stack;
    to->gpu_api = from->gpu_api;
    to->is_released = from->is_released;
    to->pool = to->segment_of = NO_POOL;
    to->judged.goes_with = NO_SITE;
    to->judged.source = "";
    to->judged.owner = from->judged.owner;
    to->judged.library = from->judged.library;
    to->judged.user_frame = from->judged.user_frame;
    to->judged.suppressed = from->judged.suppressed;
}
