#include "preload/holders/code_names.h"

#include "preload/base/arena.h"
#include "preload/holders/collector.h"
#include "preload/holders/locals.h"
#include "preload/holders/types.h"
#include "preload/stacks/python.h"
#include "preload/stacks/python_code.h"

#include <string.h>

enum { FIRST_SLOTS = 1 << 14, MOST_SLOTS = 1 << 20, DEEPEST_CONSTANT = 16, START_NS = 200000000 };

/* A set of hashes. An interpreter with a GIL of its own may end code too, and whoever finds the set
 * busy does without it. */
static struct {
    uint64_t *slots;
    size_t count, capacity;
    _Atomic bool is_busy;
} names;

static uint64_t hash_of(const char *text) {
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash | 1;
}

static uint64_t *slot_of(uint64_t hash) {
    for (size_t at = hash * 0x9e3779b97f4a7c15 >> 32;; at++) {
        uint64_t *slot = &names.slots[at & (names.capacity - 1)];
        if (!*slot || *slot == hash)
            return slot;
    }
}

static bool grow(void) {
    uint64_t *old = names.slots;
    size_t old_capacity = names.capacity;
    size_t capacity = old ? 2 * old_capacity : FIRST_SLOTS;
    uint64_t *slots = capacity <= MOST_SLOTS ? pages_resize(NULL, 0, capacity * sizeof *old) : NULL;
    if (!slots)
        return false;
    names.slots = slots;
    names.capacity = capacity;
    for (size_t i = 0; old && i < old_capacity; i++)
        if (old[i])
            *slot_of(old[i]) = old[i];
    pages_free(old, old_capacity * sizeof *old);
    return true;
}

static void add_name(const char *name) {
    if (names.count >= names.capacity / 4 * 3 && !grow())
        return;
    uint64_t hash = hash_of(name);
    uint64_t *slot = slot_of(hash);
    names.count += !*slot;
    *slot = hash;
}

static py_ref member_of(py_ref code, size_t offset) {
    return *(py_ref *)((char *)code + offset);
}

/* The compiler interns each name, and each constant that looks like one. */
static void add_constant(py_ref constant, int depth) {
    if (py_is_interned(constant)) {
        add_name(py_text(constant));
    } else if (!constant || depth == DEEPEST_CONSTANT) {
        return;
    } else if (py_is(constant, PY_TUPLE)) {
        for (ssize_t i = py.PyTuple_Size(constant); i-- > 0;)
            add_constant(py.PyTuple_GetItem(constant, i), depth + 1);
    } else if (py_is_code(constant)) {
        const struct python_layout *layout = python_known_layout();
        add_constant(member_of(constant, layout->code_name), depth);
        add_constant(member_of(constant, layout->code_constants), depth);
        add_constant(member_of(constant, layout->code_constants + sizeof(py_ref)), depth);
    }
}

static void add_code(py_ref code) {
    if (atomic_exchange(&names.is_busy, true))
        return;
    add_constant(code, 0);
    names.is_busy = false;
}

/* Its file's name is not converted to UTF-8, which could fail and so lose an error that is set. */
static void add_code_at_rest(void *code) {
    const struct python_layout *layout = python_known_layout();
    const char *file = (const char *)member_of(code, layout->code_file);
    const int plain = PYTHON_STRING_IS_COMPACT | PYTHON_STRING_IS_ASCII;
    if (file && ((file[PYTHON_STRING_STATE] & plain) != plain ||
                 strcmp(file + layout->ascii_data, "<string>") != 0))
        add_code(code);
}

static void add_function(py_ref object, void *unused) {
    (void)unused;
    if (type_known_as(object->type)->role == ROLE_FUNCTION)
        add_code_at_rest(py.PyFunction_GetCode(object));
}

void code_names_start(void) {
    add_name("<lambda>");
    add_name("<genexpr>");
    collector_visit(add_function, NULL, &(struct deadline){.ns = clock_exact() + START_NS});
    code_names_add_running();
    python_code_listen(add_code_at_rest);
}

void code_names_stop(void) {
    python_code_listen(NULL);
}

void code_names_add_running(void) {
    code_of_running_frames(add_code);
}

bool code_has_name(const char *name) {
    if (atomic_exchange(&names.is_busy, true))
        return false;
    bool is_there = names.slots && *slot_of(hash_of(name));
    names.is_busy = false;
    return is_there;
}
