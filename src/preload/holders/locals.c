#include "preload/holders/locals.h"

#include "preload/stacks/python.h"

#include <string.h>

enum {
    DEEPEST_FRAME = 512,
    FRAME_OBJECT_DATA = 24, /* from 3.11, a frame object points to its data */
    TAG_BITS = 3,           /* from 3.14; with both set, a slot holds a small number */
};

static const char *pointer_at(const void *object, size_t offset) {
    return *(const char *const *)((const char *)object + offset);
}

static py_ref untagged(const char *slot) {
    return ((uintptr_t)slot & TAG_BITS) == TAG_BITS
               ? NULL
               : (py_ref)((uintptr_t)slot & ~(uintptr_t)TAG_BITS);
}

/* NULL for a frame that runs nothing. */
static py_ref code_of(const char *frame) {
    const struct python_layout *layout = python_known_layout();
    py_ref code = untagged(pointer_at(frame, layout->frame_code));
    bool is_shim =
        layout->frame_owner && (uint8_t)frame[layout->frame_owner] >= PYTHON_FIRST_SHIM_OWNER;
    return !is_shim && py_is_code(code) ? code : NULL;
}

static const char *function_of(py_ref code) {
    return py_text((py_ref)pointer_at(code, python_known_layout()->code_name));
}

/* Returns the slot after the last local. `visit` may be NULL. */
static const char *const *visit_locals(const char *frame, local_visitor *visit, void *context) {
    const struct python_layout *layout = python_known_layout();
    py_ref code = code_of(frame);
    /* The names come just before the file: from 3.11 in one tuple, and until then in those of the
     * plain, the cell and the free variables. */
    static const size_t before_file[2][3] = {{32, 16, 24}, {16}};
    const char *const *slot = (const char *const *)(frame + layout->frame_locals);
    for (const size_t *back = before_file[layout->minor >= 11], *end = back + 3;
         code && back < end && *back; back++) {
        py_ref names = (py_ref)pointer_at(code, layout->code_file - *back);
        for (ssize_t i = 0; py_is(names, PY_TUPLE) && i < py.PyTuple_Size(names); i++, slot++)
            if (visit && untagged(*slot))
                visit(function_of(code), py_text(py.PyTuple_GetItem(names, i)), untagged(*slot),
                      context);
    }
    return slot;
}

struct frame_visit {
    void (*visit)(const char *frame, struct frame_visit *self);
    local_visitor *visit_local;
    void (*visit_code)(py_ref code);
    void *context;
    const char *function;
};

static bool visit_running(struct frame_visit *visit) {
    const struct python_layout *layout = python_known_layout();
    /* That one release frees a frame's locals while it is still listed as running. */
    if (strncmp(py.Py_GetVersion(), "3.11.0", strlen("3.11.0")) == 0)
        return false;
    for (const char *thread = py.PyInterpreterState_ThreadHead(py.PyInterpreterState_Main());
         thread; thread = py.PyThreadState_Next(thread)) {
        const char *frames[DEEPEST_FRAME];
        size_t count = 0;
        const char *frame = pointer_at(thread, layout->thread_frame);
        if (frame && (layout->minor == 11 || layout->minor == 12))
            frame = pointer_at(frame, layout->cframe_frame);
        for (; frame; frame = pointer_at(frame, layout->frame_previous))
            frames[count++ % DEEPEST_FRAME] = frame;
        for (size_t i = 1; i <= count && i <= DEEPEST_FRAME; i++)
            if (code_of(frames[(count - i) % DEEPEST_FRAME]))
                visit->visit(frames[(count - i) % DEEPEST_FRAME], visit);
    }
    return true;
}

static void show_locals(const char *frame, struct frame_visit *visit) {
    visit_locals(frame, visit->visit_local, visit->context);
}

bool locals_of_running_frames(local_visitor *visit, void *context) {
    return visit_running(
        &(struct frame_visit){show_locals, .visit_local = visit, .context = context});
}

static void show_own_locals(const char *frame, struct frame_visit *visit) {
    const char *file =
        py_text((py_ref)pointer_at(code_of(frame), python_known_layout()->code_file));
    if (!strstr(file, "-packages/"))
        show_locals(frame, visit);
}

void locals_outside_packages(local_visitor *visit, void *context) {
    visit_running(&(struct frame_visit){show_own_locals, .visit_local = visit, .context = context});
}

static void show_code(const char *frame, struct frame_visit *visit) {
    visit->visit_code(code_of(frame));
}

void code_of_running_frames(void (*visit)(py_ref code)) {
    visit_running(&(struct frame_visit){show_code, .visit_code = visit});
}

/* A running frame does not say how much of its stack is in use, so slots are only compared. */
static void look_on_stack(const char *frame, struct frame_visit *visit) {
    const char *const *stack = visit_locals(frame, NULL, NULL);
    int size =
        *(const int *)((const char *)code_of(frame) + python_known_layout()->code_stack_size);
    for (int i = 0; i < size; i++)
        if (untagged(stack[i]) == visit->context)
            visit->function = function_of(code_of(frame));
}

const char *function_that_builds(py_ref object) {
    struct frame_visit visit = {look_on_stack, .context = (void *)object, .function = ""};
    visit_running(&visit);
    return visit.function;
}

void locals_of_frame(py_ref frame, local_visitor *visit, void *context) {
    bool is_apart = python_known_layout()->minor >= 11;
    visit_locals(is_apart ? pointer_at(frame, FRAME_OBJECT_DATA) : (const char *)frame, visit,
                 context);
}
