#include "preload/stacks/python_runtime.h"

#include "preload/base/arena.h"
#include "preload/base/elf_lookup.h"
#include "preload/stacks/python.h"
#include "preload/stacks/python_code.h"
#include "preload/stacks/stack_pages.h"
#include "preload/store/store.h"
#include "shared/python_module.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SHUTDOWN_WAIT_MS = 2000 };

/* PyObjectArenaAllocator, through which the interpreter maps its objects and its frames. */
struct arena_allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void (*free)(void *context, void *memory, size_t size);
};

struct runtime {
    struct python python;
    const char *(*version)(void);
    void (*get_allocator)(struct arena_allocator *);
    void (*set_allocator)(struct arena_allocator *);
    void (*free_arena)(void *context, void *memory, size_t size);
    const struct module *module; /* NULL if it holds the program's own code too */
    _Atomic bool is_guarded;
    _Atomic uint32_t remarked_generation;
    char release[32]; /* "3.12.1" */
    bool is_free_threaded;
};

READ_MOSTLY static struct runtime *_Atomic current;
static struct python_reader *_Atomic readers;

static const struct python_layout *identify(struct runtime *runtime) {
    const char *version = runtime->version();
    snprintf(runtime->release, sizeof runtime->release, "%.*s", (int)strcspn(version, " "),
             version);
    runtime->is_free_threaded = strstr(version, "free-threading") != NULL;
    bool is_preview = strpbrk(runtime->release, "ab") != NULL;
    if (runtime->is_free_threaded || is_preview || strncmp(version, "3.", 2) != 0)
        return NULL;
    const struct python_layout *layout = python_layout_of(strtol(version + 2, NULL, 10));
    const struct python *python = &runtime->python;
    if (!layout || !python->code_type || !python->this_thread || !python->line_at ||
        !runtime->get_allocator || !runtime->set_allocator)
        return NULL;
    /* A build with larger objects, as with Py_TRACE_REFS, has something else here. */
    size_t code_size = 0;
    memcpy(&code_size, python->code_type + PYTHON_TYPE_BASIC_SIZE, sizeof code_size);
    return code_size == layout->code_size ? layout : NULL;
}

static struct runtime *runtime_new(void *version) {
    struct runtime *runtime = arena_alloc(sizeof *runtime);
    if (!runtime)
        return NULL;
    runtime->version = version;
    runtime->get_allocator = elf_find_beside(version, "PyObject_GetArenaAllocator");
    runtime->set_allocator = elf_find_beside(version, "PyObject_SetArenaAllocator");
    runtime->python = (struct python){
        /* A program that refers to this has the live copy, in place of libpython's. */
        .code_type = elf_find("PyCode_Type"),
        .is_initialized = elf_find_beside(version, "Py_IsInitialized"),
        .this_thread = elf_find_beside(version, "PyGILState_GetThisThreadState"),
        .line_at = elf_find_beside(version, "PyCode_Addr2Line"),
    };
    const struct module *module = module_at((uintptr_t)version);
    runtime->module = module && module_is_python(module_name(module->path)) ? module : NULL;
    runtime->python.layout = identify(runtime);
    if (runtime->python.layout)
        python_code_hook(runtime->python.code_type);
    return runtime->python.is_initialized ? runtime : NULL;
}

void python_find(void) {
    struct runtime *known = atomic_load(&current);
    void *version = elf_find("Py_GetVersion");
    if (version != (known ? (void *)known->version : NULL))
        atomic_compare_exchange_strong(&current, &known, version ? runtime_new(version) : NULL);
}

bool python_is_found(void) {
    return atomic_load_explicit(&current, memory_order_relaxed) != NULL;
}

bool python_is_at(uintptr_t address) {
    const struct runtime *runtime = atomic_load(&current);
    const struct module *module = runtime ? runtime->module : NULL;
    return module && module_contains(module, address);
}

const struct python_layout *python_known_layout(void) {
    const struct runtime *runtime = atomic_load(&current);
    return runtime ? runtime->python.layout : NULL;
}

static struct runtime *_Atomic guarded;

static bool is_being_read(void) {
    const struct python_reader *reader = atomic_load(&readers);
    while (reader && !atomic_load(&reader->is_reading))
        reader = reader->next;
    return reader;
}

/* A reader sets its flag without a fence, which would be a tenth of a block's cost. So a shutdown
 * first gives that store a millisecond to be seen. */
static void free_arena_after_readers(void *context, void *memory, size_t size) {
    static _Atomic bool has_waited;
    const struct runtime *runtime = atomic_load(&guarded);
    bool is_ending = !runtime->python.is_initialized();
    bool is_first = !atomic_exchange(&has_waited, is_ending);
    if (is_ending) {
        for (int waited = 0; (is_first || is_being_read()) && waited < SHUTDOWN_WAIT_MS; waited++)
            is_first &= nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL) != 0;
        python_code_end_all();
    }
    runtime->free_arena(context, memory, size);
}

static void forget_readers(void) {
    for (struct python_reader *reader = atomic_load(&readers); reader; reader = reader->next)
        python_leave(reader);
}

/* Only the one function changes, so a thread that uses the allocator meanwhile finds it whole. */
COLD static void guard_shutdown(struct runtime *runtime) {
    struct arena_allocator allocator;
    runtime->get_allocator(&allocator);
    runtime->free_arena = allocator.free;
    allocator.free = free_arena_after_readers;
    if (!atomic_exchange(&guarded, runtime))
        pthread_atfork(NULL, NULL, forget_readers);
    runtime->set_allocator(&allocator);
}

COLD static void remark_unknown(struct runtime *runtime) {
    if (atomic_load(&runtime->remarked_generation) == recorder_generation)
        return;
    atomic_store(&runtime->remarked_generation, recorder_generation);
    char name[64];
    snprintf(name, sizeof name, "%sPython %s", runtime->is_free_threaded ? "free-threaded " : "",
             runtime->release);
    record_notice(REMARK_UNKNOWN_PYTHON, name, python_layouts[COUNT_OF(python_layouts) - 1].minor);
}

COLD static void list_reader(struct python_reader *reader) {
    reader->is_listed = true;
    reader->next = atomic_load(&readers);
    while (!atomic_compare_exchange_weak(&readers, &reader->next, reader)) {
    }
}

/* Returns whether there is anything to read. */
COLD static bool prepare(struct runtime *runtime, struct python_reader *reader) {
    if (!runtime->python.is_initialized())
        return false;
    if (!runtime->python.layout) {
        remark_unknown(runtime);
        return false;
    }
    if (!atomic_exchange(&runtime->is_guarded, true))
        guard_shutdown(runtime);
    if (!reader->is_listed)
        list_reader(reader);
    return true;
}

const struct python *python_enter(struct python_reader *reader) {
    struct runtime *runtime = atomic_load_explicit(&current, memory_order_acquire);
    if (!runtime || ((!runtime->is_guarded || !reader->is_listed) && !prepare(runtime, reader)))
        return NULL;
    atomic_store_explicit(&reader->is_reading, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (runtime->python.is_initialized())
        return &runtime->python;
    python_leave(reader);
    return NULL;
}

void python_leave(struct python_reader *reader) {
    atomic_store_explicit(&reader->is_reading, false, memory_order_release);
}

const char *python_top_frame(const struct python *python) {
    const struct python_layout *layout = python->layout;
    const char *thread = python->this_thread();
    if (!thread)
        return NULL;
    const char *frame = *(const char *const volatile *)(thread + layout->thread_frame);
    /* The struct between is on this thread's stack whenever there is a frame. */
    if (layout->minor == 11 || layout->minor == 12) {
        uintptr_t word = (uintptr_t)frame + layout->cframe_frame;
        if (UNLIKELY(!own_stack_holds(word, word)) && (!frame || !python_is_sound(python)))
            return NULL;
        frame = *(const char *const volatile *)word;
    }
    return python_is_sound(python) ? frame : NULL;
}
