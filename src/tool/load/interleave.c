/* The native stack is split into runs of an interpreter's frames, with other code between them.
 * Each call into the interpreter, which is one evaluation loop on the native stack, accounts for
 * the interpreted frames up to the next that is marked as an entry. */
#include "tool/load/interleave.h"

#include "shared/python_module.h"
#include "tool/base/memory.h"
#include "tool/model/names.h"

#include <stdlib.h>
#include <string.h>

struct run {
    size_t start, end;
    enum language language; /* LANGUAGE_NATIVE for other code */
    size_t calls;
    bool has_unnamed;
};

static bool is_python_loop(const struct frame *frame) {
    return !frame->inlined && (starts_with(frame->function, "_PyEval_EvalFrameDefault") ||
                               starts_with(frame->function, "_TAIL_CALL_"));
}

/* Whether a path ends in FOLDER/NAME, for a folder of CPython's source tree. */
static bool is_in_python_tree(const char *path) {
    static const char *const folders[] = {"Objects/",         "Python/",  "Modules/",
                                          "clinic/",          "Include/", "Include/cpython/",
                                          "Include/internal/"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        const char *found = strstr(path, folders[i]);
        if (found && (found == path || found[-1] == '/') &&
            !strchr(found + strlen(folders[i]), '/'))
            return true;
    }
    return false;
}

static bool is_python_source(const struct frame *frame) {
    return starts_with(frame->function, "_Py") ||
           (*frame->file ? is_in_python_tree(frame->file) : starts_with(frame->function, "Py"));
}

/* Marks the interpreter's frames in a module that holds the program's own code as well. Those with
 * no source file are taken for the interpreter's when it called them, unless the call was made
 * there: then they are all that the user has to go by. */
static void mark_embedded_python(struct stack native, const char *module, enum language *owners) {
    size_t protected = 0;
    while (protected < native.count && !*native.frames[protected].file &&
           strcmp(native.frames[protected].module, module) == 0 &&
           !is_python_source(&native.frames[protected]))
    protected++;
    bool is_inside = false;
    for (size_t i = native.count; i-- > protected;) {
        const struct frame *frame = &native.frames[i];
        is_inside = strcmp(frame->module, module) == 0 &&
                    (is_python_source(frame) || (is_inside && !*frame->file));
        if (is_inside)
            owners[i] = LANGUAGE_PYTHON;
    }
}

static void mark_python(struct stack native, enum language *owners) {
    const char *embedder = NULL;
    for (size_t i = 0; i < native.count; i++) {
        if (module_is_python(base_name(native.frames[i].module)))
            owners[i] = LANGUAGE_PYTHON;
        else if (is_python_loop(&native.frames[i]))
            embedder = native.frames[i].module;
    }
    if (embedder)
        mark_embedded_python(native, embedder, owners);
}

/* Java's own code, interpreted or compiled, belongs to no module. */
static void mark_java(struct stack native, enum language *owners) {
    for (size_t i = 0; i < native.count; i++) {
        const char *name = base_name(native.frames[i].module);
        if (!*name || starts_with(name, "libjvm.so") || starts_with(name, "libjli.so"))
            owners[i] = LANGUAGE_JAVA;
    }
}

static size_t count_calls(struct script_stack script, enum language language) {
    size_t calls = 0;
    bool is_open = false;
    for (size_t i = 0; i < script.count; i++) {
        if (script.frames[i].frame.language == language) {
            calls += !is_open;
            is_open = !script.frames[i].is_entry;
        }
    }
    return calls;
}

static size_t find_runs(struct stack native, const enum language *owners, struct run *runs) {
    size_t count = 0;
    for (size_t i = 0; i < native.count; i++) {
        if (i == 0 || owners[i] != owners[i - 1])
            runs[count++] = (struct run){.start = i, .language = owners[i]};
        struct run *run = &runs[count - 1];
        const struct frame *frame = &native.frames[i];
        run->end = i + 1;
        run->has_unnamed |= !*frame->function;
        if (run->language == LANGUAGE_PYTHON)
            run->calls += is_python_loop(frame);
        else if (run->language == LANGUAGE_JAVA && !*frame->module)
            run->calls = 1;
    }
    return count;
}

/* In a stripped interpreter the cold part of the loop has no name. Calls that the names do not
 * account for go to the runs that could hide one, and the rest to the outermost that has any. */
static void place_hidden_calls(struct run *runs, size_t count, enum language language,
                               size_t calls) {
    for (size_t i = 0; i < count; i++)
        if (runs[i].language == language)
            calls -= runs[i].calls < calls ? runs[i].calls : calls;
    struct run *outermost = NULL;
    for (struct run *run = runs; run < runs + count; run++) {
        if (run->language != language)
            continue;
        if (calls && !run->calls && run->has_unnamed) {
            run->calls = 1;
            calls--;
        }
        if (run->calls || !outermost)
            outermost = run;
    }
    if (outermost)
        outermost->calls += calls;
}

/* Appends the frames of a language's next `calls` calls, and moves `*next` past them. */
static void append_calls(struct stack *stack, struct script_stack script, enum language language,
                         size_t calls, size_t *next) {
    for (; calls && *next < script.count; ++*next) {
        const struct script_frame *frame = &script.frames[*next];
        if (frame->frame.language == language) {
            stack->frames[stack->count++] = frame->frame;
            calls -= frame->is_entry;
        }
    }
}

/* What starts a process or a thread says nothing, and whether a cut stack reaches it depends on the
 * interpreter's path. */
static void drop_start_up(struct stack *stack) {
    size_t count = stack->count;
    for (; stack->frames[count - 1].language == LANGUAGE_NATIVE; count--) {
        const struct frame *frame = &stack->frames[count - 1];
        const char *name = base_name(frame->module);
        if (count == 1 || !(starts_with(name, "libc.so") || starts_with(name, "libc-") ||
                            starts_with(name, "libpthread") || !strcmp(frame->function, "_start")))
            return;
    }
    stack->count = count;
}

struct stack interleave(struct report *report, struct stack native, struct script_stack script) {
    if (!script.count)
        return native;
    size_t python_calls = count_calls(script, LANGUAGE_PYTHON);
    size_t java_calls = count_calls(script, LANGUAGE_JAVA);
    enum language *owners = memory_alloc(native.count + 1, sizeof *owners);
    if (python_calls)
        mark_python(native, owners);
    if (java_calls)
        mark_java(native, owners);

    struct run *runs = memory_alloc(native.count + 1, sizeof *runs);
    size_t run_count = find_runs(native, owners, runs);
    if (!native.truncated) {
        place_hidden_calls(runs, run_count, LANGUAGE_PYTHON, python_calls);
        place_hidden_calls(runs, run_count, LANGUAGE_JAVA, java_calls);
    }

    struct stack stack = {
        .frames = report_alloc(report, native.count + script.count, sizeof *stack.frames),
        .truncated = native.truncated || script.truncated,
    };
    size_t next[LANGUAGE_COUNT] = {0};
    for (const struct run *run = runs; run < runs + run_count; run++) {
        if (run->language != LANGUAGE_NATIVE)
            append_calls(&stack, script, run->language, run->calls, &next[run->language]);
        else
            for (size_t i = run->start; i < run->end; i++)
                stack.frames[stack.count++] = native.frames[i];
    }
    for (size_t i = 0; i < script.count; i++)
        if (i >= next[script.frames[i].frame.language])
            stack.frames[stack.count++] = script.frames[i].frame;
    drop_start_up(&stack);
    free(runs);
    free(owners);
    return stack;
}
