#include "preload/holders/locals.h"

#include "preload/stacks/python.h"
#include "shared/pile.h"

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

static bool visit_running(void (*visit)(const char *frame, void *context), void *context) {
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
                visit(frames[(count - i) % DEEPEST_FRAME], context);
    }
    return true;
}

enum whose_code whose_code(const char *file) {
    if (strstr(file, "-packages/gpuleak/"))
        return CODE_OF_GPULEAK;
    return script_is_installed(file, strlen(file)) ? CODE_OF_LIBRARY : CODE_OF_USER;
}

struct locals_visit {
    enum whose_code whose;
    local_visitor *visit;
    void *context;
};

static void show_locals(const char *frame, void *context) {
    const struct locals_visit *wanted = context;
    py_ref file = (py_ref)pointer_at(code_of(frame), python_known_layout()->code_file);
    if (wanted->whose == CODE_OF_ANYONE || whose_code(py_text(file)) == wanted->whose)
        visit_locals(frame, wanted->visit, wanted->context);
}

bool locals_of_running_frames(enum whose_code whose, local_visitor *visit, void *context) {
    return visit_running(show_locals, &(struct locals_visit){whose, visit, context});
}

static void show_code(const char *frame, void *visit) {
    (*(void (**)(py_ref))visit)(code_of(frame));
}

void code_of_running_frames(void (*visit)(py_ref code)) {
    visit_running(show_code, &visit);
}

struct operand_search {
    py_ref operand;
    const char *function;
};

/* A running frame does not say how much of its stack is in use, so slots are only compared. */
static void look_on_stack(const char *frame, void *context) {
    struct operand_search *search = context;
    const char *const *stack = visit_locals(frame, NULL, NULL);
    int size =
        *(const int *)((const char *)code_of(frame) + python_known_layout()->code_stack_size);
    for (int i = 0; i < size; i++)
        if (untagged(stack[i]) == search->operand)
            search->function = function_of(code_of(frame));
}

const char *function_that_builds(py_ref object) {
    struct operand_search search = {object, ""};
    visit_running(look_on_stack, &search);
    return search.function;
}

void locals_of_frame(py_ref frame, local_visitor *visit, void *context) {
    bool is_apart = python_known_layout()->minor >= 11;
    visit_locals(is_apart ? pointer_at(frame, FRAME_OBJECT_DATA) : (const char *)frame, visit,
                 context);
}

static bool is_named(const struct python *python, const char *frame, const char *name) {
    const char *code = (const char *)untagged(pointer_at(frame, python->layout->frame_code));
    if (!python_is_sound(python) || !code ||
        pointer_at(code, PYTHON_OBJECT_TYPE) != python->code_type)
        return false;
    const char *text = pointer_at(code, python->layout->code_name);
    return python_is_sound(python) && text[PYTHON_STRING_STATE] & PYTHON_STRING_IS_ASCII &&
           strcmp(text + python->layout->ascii_data, name) == 0;
}

uint64_t receiver_of_running(const char *method) {
    enum { NEAREST_FRAMES = 8 };
    static struct python_reader reader;
    static _Atomic bool is_taken;
    if (atomic_exchange(&is_taken, true))
        return 0;
    const struct python *python = python_enter(&reader);
    const char *frame = python ? python_top_frame(python) : NULL;
    uint64_t receiver = 0;
    for (int i = 0; frame && i < NEAREST_FRAMES && !receiver && python_is_sound(python); i++) {
        const struct python_layout *layout = python->layout;
        bool is_shim =
            layout->frame_owner && (uint8_t)frame[layout->frame_owner] >= PYTHON_FIRST_SHIM_OWNER;
        if (!is_shim && is_named(python, frame, method))
            receiver = (uintptr_t)untagged(pointer_at(frame, layout->frame_locals));
        frame = pointer_at(frame, layout->frame_previous);
    }
    if (python)
        python_leave(&reader);
    is_taken = false;
    return receiver;
}
