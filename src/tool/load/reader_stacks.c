/* Turns a trace into frames. Sites and notes share stacks, and stacks share frames, so each is
 * symbolised once. */
#include "tool/load/reader_parts.h"

#include "shared/options.h"
#include "tool/base/memory.h"
#include "tool/load/interleave.h"

#include <string.h>

struct module_view {
    struct symbol_module *symbols; /* NULL until it is needed */
    const char *path;
    bool is_program, is_rebuilt;
};

struct memo {
    struct memo_key {
        uint64_t first, second;
    } key;
    struct stack stack;
    UT_hash_handle hh;
};

/* Returns the stack that is remembered under `key`: one without frames the first time. */
static struct stack *remembered(struct reading *reading, struct memo **table, struct memo_key key) {
    struct memo *memo = NULL;
    HASH_FIND(hh, *table, &key, sizeof key, memo);
    if (!memo) {
        memo = report_alloc(reading->scratch, 1, sizeof *memo);
        memo->key = key;
        HASH_ADD(hh, *table, key, sizeof key, memo);
    }
    return &memo->stack;
}

static const struct module_view *module_at(struct reading *reading, ledger_ref ref) {
    int index = ledger_index_of(reading->copy, ref, LEDGER_MODULE);
    if (index < 0) {
        reading_doubt(reading, ref);
        return NULL;
    }
    struct module_view *view = &reading->modules[index];
    if (!view->symbols) {
        const struct ledger_module *module = ledger_nth(reading->copy, LEDGER_MODULE, index);
        const struct ledger_string *id =
            ledger_entry_at(reading->copy, module->build_id, LEDGER_STRING);
        view->path = reading_string(reading, module->path);
        view->is_program = module->is_program;
        view->symbols = symbols_module(reading->symbols, view->path, id ? id->text : NULL,
                                       id ? LEDGER_ITEM_COUNT(id, text) : 0);
        const struct ledger_header *header = reading->copy->header;
        time_t last_event = (time_t)seconds_of(header->started_ns + header->last_event_ns);
        view->is_rebuilt = (!id || !LEDGER_ITEM_COUNT(id, text)) &&
                           symbols_module_is_newer(view->symbols, last_event);
    }
    return view;
}

static struct stack symbolise(struct reading *reading, const struct ledger_native_frame *native) {
    const struct module_view *module = module_at(reading, native->module);
    struct location nowhere = {.function = "", .file = ""};
    struct locations found = {&nowhere, 1};
    if (module && !module->is_rebuilt)
        found = symbols_find(module->symbols, ledger_instruction(native));
    struct frame *frames = report_alloc(reading->scratch, found.count, sizeof *frames);
    for (size_t i = 0; i < found.count; i++) {
        const struct location *at = &found.items[i];
        frames[i] = (struct frame){
            .function = report_text(reading->report, at->function, strlen(at->function)),
            .file = report_text(reading->report, at->file, strlen(at->file)),
            .module = module ? module->path : "",
            .offset = native->address,
            .line = at->line,
            .inlined = i + 1 < found.count,
            .in_program = module && module->is_program,
        };
    }
    return (struct stack){.frames = frames, .count = found.count};
}

/* The frame's function, and those that are inlined into it. */
static const struct stack *calls_at(struct reading *reading,
                                    const struct ledger_native_frame *native) {
    struct memo_key key = {native->address, (uint64_t)native->interrupted << 32 | native->module};
    struct stack *calls = remembered(reading, &reading->frames, key);
    if (!calls->frames)
        *calls = symbolise(reading, native);
    return calls;
}

static size_t bounded_depth(size_t depth) {
    return depth < OPTION_MAX_DEPTH ? depth : OPTION_MAX_DEPTH;
}

static struct stack native_stack(struct reading *reading, ledger_ref ref) {
    const struct ledger_native_stack *native =
        ledger_entry_at(reading->copy, ref, LEDGER_NATIVE_STACK);
    if (!native) {
        reading_doubt(reading, ref);
        return (struct stack){0};
    }
    const struct stack *parts[OPTION_MAX_DEPTH];
    size_t depth = bounded_depth(LEDGER_ITEM_COUNT(native, frames));
    size_t total = 0;
    for (size_t i = 0; i < depth; i++) {
        parts[i] = calls_at(reading, &native->frames[i]);
        total += parts[i]->count;
    }
    struct stack stack = {.frames = report_alloc(reading->report, total, sizeof(struct frame)),
                          .truncated = native->truncated};
    for (size_t i = 0; i < depth; i++) {
        memcpy(&stack.frames[stack.count], parts[i]->frames,
               parts[i]->count * sizeof(struct frame));
        stack.count += parts[i]->count;
    }
    return stack;
}

/* A function's name says enough, unless it is a method. `main.<locals>.Model.forward` is one. */
static const char *name_with_class(const char *qualified) {
    for (const char *local; (local = strstr(qualified, "<locals>."));)
        qualified = local + strlen("<locals>.");
    return strchr(qualified, '.') ? qualified : "";
}

static struct frame read_script_frame(struct reading *reading,
                                      const struct ledger_script_frame *entry) {
    struct frame frame = {.function = reading_string(reading, entry->function),
                          .qualified_name =
                              name_with_class(reading_string(reading, entry->qualified_name)),
                          .file = reading_string(reading, entry->file),
                          .module = "",
                          .line = entry->line,
                          .language = entry->language};
    int file = ledger_index_of(reading->copy, entry->file, LEDGER_STRING);
    if (file >= 0 && reading->cells[file]) {
        frame.file = report_format(reading->report, "In [%d]", reading->cells[file]->key.error);
        frame.cell_source = reading_string(reading, reading->cells[file]->key.api);
    }
    return frame;
}

static struct script_stack script_stack(struct reading *reading, ledger_ref ref) {
    const struct ledger_script_stack *script =
        ledger_entry_at(reading->copy, ref, LEDGER_SCRIPT_STACK);
    if (!script) {
        reading_doubt(reading, ref);
        return (struct script_stack){0};
    }
    size_t depth = bounded_depth(LEDGER_ITEM_COUNT(script, frames));
    struct script_frame *frames = report_alloc(reading->scratch, depth, sizeof *frames);
    size_t count = 0;
    for (size_t i = 0; i < depth; i++) {
        const struct ledger_script_frame *frame =
            ledger_entry_at(reading->copy, script->frames[i], LEDGER_SCRIPT_FRAME);
        if (!frame || frame->language >= LANGUAGE_COUNT) {
            reading_doubt(reading, script->frames[i]);
            continue;
        }
        frames[count++] = (struct script_frame){
            .frame = read_script_frame(reading, frame),
            .is_entry = frame->is_entry,
        };
    }
    return (struct script_stack){.frames = frames, .count = count, .truncated = script->truncated};
}

struct stack reading_stack(struct reading *reading, struct ledger_trace trace) {
    struct stack *native =
        remembered(reading, &reading->stacks, (struct memo_key){trace.native, 0});
    if (!native->frames)
        *native = native_stack(reading, trace.native);
    if (!trace.script)
        return *native;
    struct stack *whole =
        remembered(reading, &reading->stacks, (struct memo_key){trace.native, trace.script});
    if (!whole->frames)
        *whole = interleave(reading->report, *native, script_stack(reading, trace.script));
    return *whole;
}

static void find_cells(struct reading *reading) {
    const struct ledger_copy *copy = reading->copy;
    reading->cells =
        report_alloc(reading->scratch, copy->entries[LEDGER_STRING].count, sizeof(void *));
    for (size_t i = 0; i < copy->entries[LEDGER_NOTE].count; i++) {
        const struct ledger_note *note = ledger_nth(copy, LEDGER_NOTE, i);
        int file =
            note->key.type == NOTE_CELL ? ledger_index_of(copy, note->key.text, LEDGER_STRING) : -1;
        if (file >= 0 &&
            (!reading->cells[file] || reading->cells[file]->key.error < note->key.error))
            reading->cells[file] = note;
    }
}

void reading_begin_stacks(struct reading *reading) {
    find_cells(reading);
    reading->modules = report_alloc(reading->scratch, reading->copy->entries[LEDGER_MODULE].count,
                                    sizeof *reading->modules);
}

void reading_end_stacks(struct reading *reading) {
    struct report *report = reading->report;
    for (size_t i = 0; i < reading->copy->entries[LEDGER_MODULE].count; i++) {
        const struct module_view *module = &reading->modules[i];
        if (module->symbols && (module->is_rebuilt || symbols_module_is_lost(module->symbols)))
            report_add_notice(report, REMARK_MODULE_CHANGED, module->path, 0);
    }
    HASH_CLEAR(hh, reading->frames);
    HASH_CLEAR(hh, reading->stacks);
}
