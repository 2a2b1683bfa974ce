/* Compares our row for a version of CPython with the headers that this is compiled against. */
#define Py_BUILD_CORE
#include <Python.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#else
#include <frameobject.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interp_structs.h>
#elif PY_MINOR_VERSION >= 9
#undef _PyGC_FINALIZED
#include <internal/pycore_gc.h>
#else
#include <internal/pycore_pymem.h>
#endif

#include "preload/stacks/python_layout.h"

#include <stdio.h>

static int faults;

#define SAME(ours, theirs) same(#ours, (size_t)(ours), (size_t)(theirs))

static void same(const char *name, size_t ours, size_t theirs) {
    if (ours != theirs) {
        printf("%s is %zu, and should be %zu\n", name, ours, theirs);
        faults++;
    }
}

static void check_frames(const struct python_layout *layout) {
#if PY_MINOR_VERSION <= 10
    SAME(layout->thread_frame, offsetof(PyThreadState, frame));
    SAME(layout->frame_previous, offsetof(PyFrameObject, f_back));
    SAME(layout->frame_code, offsetof(PyFrameObject, f_code));
    SAME(layout->frame_instruction, offsetof(PyFrameObject, f_lasti));
#elif PY_MINOR_VERSION <= 12
    SAME(layout->thread_frame, offsetof(PyThreadState, cframe));
    SAME(layout->cframe_frame, offsetof(_PyCFrame, current_frame));
    SAME(layout->frame_previous, offsetof(_PyInterpreterFrame, previous));
    SAME(layout->frame_code, offsetof(_PyInterpreterFrame, f_code));
    SAME(layout->frame_instruction, offsetof(_PyInterpreterFrame, prev_instr));
#else
    SAME(layout->thread_frame, offsetof(PyThreadState, current_frame));
    SAME(layout->frame_previous, offsetof(_PyInterpreterFrame, previous));
    SAME(layout->frame_code, offsetof(_PyInterpreterFrame, f_executable));
    SAME(layout->frame_instruction, offsetof(_PyInterpreterFrame, instr_ptr));
#endif
#if PY_MINOR_VERSION == 11
    SAME(layout->frame_is_entry, offsetof(_PyInterpreterFrame, is_entry));
#elif PY_MINOR_VERSION >= 12
    SAME(layout->frame_owner, offsetof(_PyInterpreterFrame, owner));
    SAME(PYTHON_FIRST_SHIM_OWNER, FRAME_OWNED_BY_FRAME_OBJECT + 1);
#endif
}

static void check_code(const struct python_layout *layout) {
    SAME(layout->code_file, offsetof(PyCodeObject, co_filename));
    SAME(layout->code_name, offsetof(PyCodeObject, co_name));
    SAME(layout->code_constants, offsetof(PyCodeObject, co_consts));
    SAME(layout->code_constants + sizeof(void *), offsetof(PyCodeObject, co_names));
    SAME(layout->code_stack_size, offsetof(PyCodeObject, co_stacksize));
    SAME(layout->code_first_line, offsetof(PyCodeObject, co_firstlineno));
#if PY_MINOR_VERSION <= 9
    SAME(layout->code_lines, offsetof(PyCodeObject, co_lnotab));
#else
    SAME(layout->code_lines, offsetof(PyCodeObject, co_linetable));
#endif
#if PY_MINOR_VERSION <= 10
    SAME(layout->code_size, sizeof(PyCodeObject));
#else
    SAME(layout->code_size, offsetof(PyCodeObject, co_code_adaptive));
#endif
#if PY_MINOR_VERSION >= 12
    SAME(layout->code_version, offsetof(PyCodeObject, co_version));
#endif
}

static unsigned state_of(PyASCIIObject string) {
    return ((const unsigned char *)&string)[PYTHON_STRING_STATE];
}

static void check_objects(const struct python_layout *layout) {
    SAME(PYTHON_OBJECT_TYPE, offsetof(PyObject, ob_type));
    SAME(PYTHON_OBJECT_LENGTH, offsetof(PyVarObject, ob_size));
    SAME(PYTHON_OBJECT_LENGTH, offsetof(PyASCIIObject, length));
    SAME(PYTHON_OBJECT_HASH, offsetof(PyASCIIObject, hash));
    SAME(PYTHON_OBJECT_HASH, offsetof(PyBytesObject, ob_shash));
    SAME(PYTHON_TYPE_BASIC_SIZE, offsetof(PyTypeObject, tp_basicsize));
    SAME(PYTHON_TYPE_DESTRUCTOR, offsetof(PyTypeObject, tp_dealloc));
    SAME(PYTHON_BYTES_DATA, offsetof(PyBytesObject, ob_sval));
    SAME(layout->ascii_data, sizeof(PyASCIIObject));
    SAME(layout->wide_data, sizeof(PyCompactUnicodeObject));
    SAME(layout->wide_data, offsetof(PyUnicodeObject, data));
    SAME(PYTHON_STRING_WIDTH_MASK << PYTHON_STRING_WIDTH_SHIFT,
         state_of((PyASCIIObject){.state.kind = 7}));
    SAME(PYTHON_STRING_IS_COMPACT, state_of((PyASCIIObject){.state.compact = 1}));
    SAME(PYTHON_STRING_IS_ASCII, state_of((PyASCIIObject){.state.ascii = 1}));
}

static void check_collector(void) {
    SAME(PYTHON_GC_HEAD_SIZE, sizeof(PyGC_Head));
    SAME(PYTHON_GC_GENERATIONS, NUM_GENERATIONS);
    SAME(PYTHON_GC_GENERATION_SIZE, sizeof(struct gc_generation));
    SAME(PYTHON_GC_GENERATION_COUNT, offsetof(struct gc_generation, count));
}

int main(void) {
    const struct python_layout *layout = python_layout_of(PY_MINOR_VERSION);
    if (!layout)
        return 2;
    check_frames(layout);
    check_code(layout);
    check_objects(layout);
    check_collector();
    return faults != 0;
}
