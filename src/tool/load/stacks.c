#include "tool/load/stacks.h"

#include "tool/model/names.h"

#include <string.h>

/* Equal frames nearly always share their strings, so their addresses make a quick key. */
static struct frame_facts facts_at(struct stack_reader *reader, const struct frame *frame) {
    uint64_t key = key_with_number(0, (uintptr_t)frame->function);
    key = key_with_number(key, (uintptr_t)frame->file);
    key = key_with_number(key, (uintptr_t)frame->module);
    key = key_with_number(key, frame->language * 4U + frame->in_program * 2U + !frame->line);
    size_t known = reader->seen.count;
    size_t number = key_index_add(&reader->seen, key);
    if (number == known) {
        reader->facts = report_grow(reader->report, reader->facts, known, sizeof *reader->facts);
        reader->facts[number] = facts_of_frame(frame);
        if (frame_is_mine(frame, reader->report->mine))
            reader->facts[number] = (struct frame_facts){.origin = ORIGIN_OWN};
    }
    return reader->facts[number];
}

/* The frame of the runtime's call that the user wrote, or -1. */
static int find_runtime_call(struct stack_reader *reader, const struct stack *stack) {
    int found = -1;
    for (size_t i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        struct frame_facts facts = facts_at(reader, frame);
        if (found >= 0 ? facts.is_runtime_wrapper : facts.is_runtime_call)
            found = (int)i;
        else if (found >= 0 || frame->language != LANGUAGE_NATIVE ||
                 (facts.origin == ORIGIN_OWN && frame->line))
            break;
    }
    return found;
}

static const char *public_name(struct report *report, const struct frame *frame) {
    struct short_name name = short_function_name(frame);
    return report_text(report, name.text, strcspn(name.text, "_"));
}

/* A program that was installed as a package has no frames of its own: then that package is the
 * user's. The first `skipped` frames are inside a call of the runtime or of a library. */
static void mark_user_frames(struct stack_reader *reader, struct stack *stack, size_t skipped) {
    enum origin users = ORIGIN_PACKAGE;
    for (size_t i = skipped; i < stack->count && users != ORIGIN_OWN; i++)
        if (facts_at(reader, &stack->frames[i]).origin == ORIGIN_OWN)
            users = ORIGIN_OWN;
    bool is_past_main = false;
    for (size_t i = 0; i < stack->count; i++) {
        struct frame *frame = &stack->frames[i];
        is_past_main |= starts_with(frame->function, "__libc_start_");
        frame->is_user = i >= skipped && !is_past_main && facts_at(reader, frame).origin == users;
    }
}

/* A thread of the library's own makes no handle for anyone. */
static bool has_caller(struct stack_reader *reader, const struct stack *stack, size_t frame) {
    const struct library *library = facts_at(reader, &stack->frames[frame]).library;
    for (size_t i = frame + 1; i < stack->count; i++) {
        struct frame_facts facts = facts_at(reader, &stack->frames[i]);
        if (facts.origin != ORIGIN_SYSTEM && facts.library != library)
            return true;
    }
    return false;
}

static int find_handle_call(struct stack_reader *reader, const struct stack *stack) {
    int found = -1;
    for (size_t i = 0; i < stack->count; i++) {
        struct frame_facts facts = facts_at(reader, &stack->frames[i]);
        if (facts.handle || (facts.library && facts.library->any_call_makes_handles &&
                             has_caller(reader, stack, i)))
            found = (int)i;
        else if (facts.origin == ORIGIN_OWN && stack->frames[i].line)
            break;
    }
    return found;
}

/* A toolkit library or a binding that works for a framework leaves the lifetime to it. */
static bool outranks(const struct library *outer, const struct library *inner) {
    return !inner || inner->role == ROLE_TOOLKIT ||
           (inner->role == ROLE_BINDING && outer->role == ROLE_FRAMEWORK);
}

static void find_maker(struct stack_reader *reader, const struct stack *stack, size_t first,
                       struct stack_reading *reading) {
    for (size_t i = first; i < stack->count && !reading->in_pool; i++) {
        struct frame_facts facts = facts_at(reader, &stack->frames[i]);
        if (facts.origin >= ORIGIN_PACKAGE)
            break;
        if (facts.library && (facts.in_pool || outranks(facts.library, reading->maker)))
            reading->maker = facts.library;
        reading->in_pool = facts.in_pool;
    }
}

struct stack_reading read_stack(struct stack_reader *reader, struct stack *stack) {
    struct stack_reading reading = {.handle_frame = find_handle_call(reader, stack)};
    int call = find_runtime_call(reader, stack);
    if (call >= 0)
        reading.runtime_call = public_name(reader->report, &stack->frames[call]);
    int outermost_call = call > reading.handle_frame ? call : reading.handle_frame;
    mark_user_frames(reader, stack, outermost_call < 0 ? 0 : (size_t)outermost_call + 1);
    find_maker(reader, stack, (size_t)(call < outermost_call ? outermost_call : call + 1),
               &reading);
    return reading;
}
