#include "tool/holders/roots.h"

#include "tool/base/memory.h"
#include "tool/holders/expressions.h"
#include "tool/holders/frames.h"
#include "tool/holders/heap.h"
#include "tool/model/names.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MOST_INLINED = 64,
    MOST_LOST = 64,
    MOST_BLOCK_NESTING = 32,
    MOST_FRAME_BYTES = 1 << 16,
    WORDS_AT_A_TIME = 4096
};
enum { MOST_SYMBOL_BYTES = 32 << 20 };

struct global {
    char *name;
    struct type *type; /* NULL if there is only a symbol */
    Dwarf_Die die;
    const struct data_symbol *symbol;
    bool has_type_elsewhere;
};

struct globals {
    struct global *items;
    size_t count;
};

static void cut_out(char *text, const char *part) {
    for (char *at = NULL; (at = strstr(text, part));)
        memmove(at, at + strlen(part), strlen(at + strlen(part)) + 1);
}

/* To be freed. A compiler adds a number to the name of a function's static variable. */
static char *name_of_symbol(const char *symbol) {
    char *bare = memory_format("%.*s", (int)strcspn(symbol, ".@"), symbol);
    char *name = symbols_demangle(bare);
    if (!name)
        return bare;
    free(bare);
    cut_out(name, "(anonymous namespace)::");
    cut_out(name, "[abi:cxx11]");
    return name;
}

static void add_global(struct image *image, struct global global, const char *file) {
    struct globals *globals = image->globals;
    if (!image_owns(image, global.name, file)) {
        free(global.name);
        return;
    }
    globals->items = memory_grow(globals->items, globals->count, sizeof global);
    globals->items[globals->count++] = global;
}

static struct machine machine_of(struct image *image) {
    return (struct machine){.target = image->all->target,
                            .bias = image->loaded.bias + image->dwarf_bias,
                            .thread_data = image->loaded.thread_data};
}

enum description { UNDESCRIBED, DESCRIBED, OF_A_LIBRARY };

static void read_global(struct image *image, Dwarf_Die *die, uint8_t *descriptions) {
    struct outcome place = expression_of(machine_of(image), die, DW_AT_location, 0);
    bool has_address = place.type == OUTCOME_ADDRESS;
    if (place.type == OUTCOME_VALUE ||
        (has_address && !target_has_data(image->all->target, place.number)))
        return;
    const struct data_symbol *symbol = has_address ? image_symbol_at(image, place.number) : NULL;
    struct type *type = type_of(image, die);
    size_t known = image->globals->count;
    /* Each unit that uses an inline variable describes it. */
    if ((symbol && descriptions[symbol - image->data]) || type->kind == TYPE_OPAQUE)
        return;
    bool is_named = symbol && starts_with(symbol->name, "_Z");
    if (type->can_lead && *die_name(die))
        add_global(image,
                   (struct global){.name = is_named ? name_of_symbol(symbol->name)
                                                    : memory_copy(die_name(die)),
                                   .type = type,
                                   .die = *die},
                   die_file(die));
    if (symbol)
        descriptions[symbol - image->data] =
            image->globals->count > known ? DESCRIBED : OF_A_LIBRARY;
}

static void read_globals(struct image *image) {
    image->globals = memory_alloc(1, sizeof *image->globals);
    uint8_t *descriptions = memory_alloc(image->data_count, 1);
    for (size_t i = 0; i < image->catalog.global_count; i++)
        read_global(image, &image->catalog.globals[i], descriptions);
    for (size_t i = 0; i < image->data_count; i++) {
        const struct data_symbol *symbol = &image->data[i];
        if (descriptions[i] != OF_A_LIBRARY && !starts_with(symbol->name, "_ZGV") &&
            target_has_data(image->all->target, image->loaded.bias + symbol->address))
            add_global(image,
                       (struct global){.name = name_of_symbol(symbol->name),
                                       .symbol = symbol,
                                       .has_type_elsewhere = descriptions[i]},
                       "");
    }
    free(descriptions);
}

void roots_prepare(struct images *images) {
    for (size_t i = 0; i < images->count; i++)
        if (image_has_roots(images->loaded[i]) && !images->loaded[i]->globals)
            read_globals(images->loaded[i]);
}

static void visit_root(struct walk *walk, const struct task *task) {
    if (task->type->kind != TYPE_STRUCT || walk_mark(walk, task->address, task->type->key))
        walk_object(walk, task->type, task->address, task->place);
}

/* A symbol that has a handle among its own bytes holds it, whatever its type. */
static void scan_symbol(struct walk *walk, const struct task *task) {
    static uint64_t words[WORDS_AT_A_TIME];
    uint64_t end = task->address + MIN(task->count, MOST_SYMBOL_BYTES);
    for (uint64_t at = roundup(task->address, 8); at < end && !walk->is_late; at += sizeof words) {
        size_t count = MIN(end - at, sizeof words) / 8;
        target_read(walk->images->target, at, words, count * 8);
        for (size_t i = 0; i < count && !walk_is_late(walk); i++) {
            const struct native_block *block = walk_find_block(walk, words[i]);
            if (block && block->start == words[i])
                walk_note(walk, words[i],
                          task->count < 64 ? task->place.path : path_to_item(task->place.path));
        }
    }
}

static void add_symbol(struct walk *walk, struct image *image, const struct global *global) {
    if (global->has_type_elsewhere && !walk->question->is_at_exit)
        return;
    uint64_t address = image->loaded.bias + global->symbol->address;
    struct place place = walk_start(walk, (struct path_root){.type = ROOT_GLOBAL,
                                                             .name = global->name,
                                                             .lacks_types = !image->has_dwarf});
    place.round = ROUND_GUESSED;
    walk_later(walk, (struct task){scan_symbol, place, NULL, address, global->symbol->size, 0});
    walk_add_lead(walk, place, address, global->symbol->size);
}

static void add_globals(struct walk *walk, struct image *image) {
    for (size_t i = 0; i < image->globals->count; i++) {
        struct global *global = &image->globals->items[i];
        bool is_whole = false;
        uint64_t address = global->type ? expression_locate(machine_of(image), &global->die, 0,
                                                            global->type->size, &is_whole)
                                        : 0;
        if (address) {
            struct path_root root = {.type = ROOT_GLOBAL, .name = global->name};
            walk_later(walk, (struct task){visit_root, walk_start(walk, root), global->type,
                                           address, 0, 0});
        } else if (!global->type) {
            add_symbol(walk, image, global);
        }
    }
}

/* The locals without a location, in the frames of one thread so far, that are or point to objects.
 */
struct lost_objects {
    struct {
        uint64_t class;
        struct path_root root;
    } items[MOST_LOST];
    size_t count;
};

/* One call of a function of the user's, which may have been inlined. */
struct call {
    struct walk *walk;
    const struct stack_frame *frame;
    struct machine machine;
    struct lost_objects *lost;
    uint64_t pc;        /* as in DWARF */
    struct words words; /* a copy of the frame and its registers */
    struct short_name function;
    uint32_t line;
    bool has_lost_a_variable;
};

static void copy_frame(struct call *call) {
    if (call->words.address)
        return;
    const struct native_registers *registers = &call->frame->registers;
    uint64_t start = registers->values[NATIVE_SP];
    size_t count = MIN(call->frame->cfa - start, MOST_FRAME_BYTES) / 8;
    uint64_t *words = memory_alloc(count + NATIVE_REGISTERS, sizeof *words);
    target_read(call->machine.target, start, words, count * 8);
    for (int i = 0; i < NATIVE_REGISTERS; i++)
        if ((registers->known & NATIVE_CALLEE_SAVED) >> i & 1)
            words[count++] = registers->values[i];
    call->words.address = target_add_copy(call->machine.target, words, count * 8);
    call->words.count = count;
    free(words);
}

/* An optimiser may leave a pointer without a location. If just one word of the frame points to a
 * block of the right size that nothing else has led to, that is it. */
static void adopt(struct walk *walk, const struct task *task) {
    struct target *target = walk->images->target;
    uint64_t found = 0;
    for (uint64_t i = 0; i < task->count; i++) {
        uint64_t word = target_word(target, task->address + i * 8);
        uint64_t size = heap_block_size(target, word);
        if (size < task->type->size || size >= task->type->size + HEAP_SLACK || word == found ||
            walk_has_marked(walk, word, 0) || walk_find_block(walk, word))
            continue;
        if (found)
            return;
        found = word;
    }
    walk_pointer(walk, task->type, found, task->place);
}

/* The one member of a class of the user's that can lead to a handle; or NULL. */
static const struct member *only_lead(const struct type *type) {
    const struct member *found = NULL;
    for (size_t i = 0; !type->is_library && i < type->member_count; i++) {
        if (found && type->members[i].type->can_lead)
            return NULL;
        found = type->members[i].type->can_lead ? &type->members[i] : found;
    }
    return found;
}

/* NULL for what is no pointer, plain or smart. */
static struct type *pointee_of(struct type *type) {
    if (type->is_standard && matches_any(type->name, PATTERNS("^unique_ptr<", "^shared_ptr<")))
        return type_argument(type, 0);
    return type->kind == TYPE_POINTER ? type_inner(type) : NULL;
}

/* A caller's only variable of its class, whose location is not known, is a better name for `this`.
 */
static struct path_root root_of_receiver(const struct call *call, const struct type *class,
                                         struct path_root own) {
    struct path_root root = own;
    size_t count = 0;
    for (size_t i = 0; i < call->lost->count; i++)
        if (call->lost->items[i].class == class->key && count++ == 0)
            root = call->lost->items[i].root;
    return count == 1 ? root : own;
}

static void add_lost_variable(struct call *call, struct type *type, struct path_root root) {
    call->has_lost_a_variable |= type->kind != TYPE_WORD;
    struct place place = walk_start(call->walk, root);
    if (root.type == ROOT_LOCAL && dwarf_tag(&root.declaration) == DW_TAG_variable &&
        call->lost->count < MOST_LOST) {
        call->lost->items[call->lost->count].class =
            (pointee_of(type) ? pointee_of(type) : type)->key;
        call->lost->items[call->lost->count++].root = *place.path->root;
    }
    for (const struct member *member = NULL; (member = only_lead(type)); type = member->type)
        place.path = *member->name ? path_to_member(place.path, member->name) : place.path;
    struct type *pointee = pointee_of(type);
    if (!pointee || pointee->kind != TYPE_STRUCT || !pointee->can_lead ||
        call->walk->question->is_at_exit)
        return;
    copy_frame(call);
    place.round = ROUND_GUESSED;
    place.link = LINK_OWNER;
    walk_later(call->walk,
               (struct task){adopt, place, pointee, call->words.address, call->words.count, 0});
}

/* One that is declared further down has what an earlier call left on the stack. */
static void add_variable(struct call *call, Dwarf_Die *die) {
    const char *name = die_name(die);
    uint64_t line = dwarf_tag(die) == DW_TAG_variable ? die_number(die, DW_AT_decl_line) : 0;
    if (!*name || starts_with(name, "__for_") || (call->line && line > call->line) ||
        dwarf_hasattr(die, DW_AT_declaration))
        return;
    struct type *type = type_of(call->frame->image, die);
    if (!type->can_lead)
        return;
    bool is_receiver = strcmp(name, "this") == 0 || strcmp(name, "__closure") == 0;
    struct path_root root = {.type = is_receiver ? ROOT_RECEIVER : ROOT_LOCAL,
                             .name = is_receiver ? "this" : name,
                             .function = call->function.text,
                             .declaration = *die,
                             .line = call->line};
    if (is_receiver && type->kind == TYPE_POINTER)
        root = root_of_receiver(call, type_inner(type), root);
    bool is_whole = false;
    uint64_t address = expression_locate(call->machine, die, call->pc, type->size, &is_whole);
    if (address) {
        struct place place = walk_start(call->walk, root);
        if (!is_whole) {
            copy_frame(call);
            place.frame = call->words;
        }
        walk_later(call->walk, (struct task){visit_root, place, type, address, 0, 0});
    }
    if (!is_whole)
        add_lost_variable(call, type, root);
}

static void add_scope(struct call *call, Dwarf_Die *scope, int depth) {
    Dwarf_Die child;
    FOR_EACH_CHILD(child, scope) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
            add_variable(call, &child);
        else if (tag == DW_TAG_lexical_block && depth < MOST_BLOCK_NESTING &&
                 dwarf_haspc(&child, call->pc) == 1)
            add_scope(call, &child, depth + 1);
    }
}

static void add_unnamed_locals(struct call *call, bool lacks_types) {
    copy_frame(call);
    struct place place = walk_start(call->walk, (struct path_root){.type = ROOT_UNNAMED_LOCAL,
                                                                   .name = "",
                                                                   .function = call->function.text,
                                                                   .lacks_types = lacks_types});
    place.round = ROUND_GUESSED;
    walk_add_lead(call->walk, place, call->words.address, call->words.count * 8);
}

/* Returns false for a function of the user's that has no types, or whose variables may be in
 * registers that are not known. */
static bool add_frame(struct walk *walk, const struct stack_frame *frame,
                      struct lost_objects *lost) {
    struct image *image = frame->image;
    uint64_t address = frame->registers.pc - image->loaded.bias;
    struct locations locations = symbols_find(image->symbols, address);
    struct source_place places[MOST_INLINED] = {0};
    if (!image_file(image))
        return false;
    elf_file_places(image_file(image), address, places, MOST_INLINED);
    struct call call = {walk, frame, machine_of(image), lost, .pc = address - image->dwarf_bias};
    call.machine.registers = &frame->registers;
    call.machine.cfa = frame->cfa;
    Dwarf_Die *outermost = &places[MIN(locations.count, MOST_INLINED) - 1].scope;
    if (outermost->addr)
        call.machine.frame_base =
            expression_of(call.machine, outermost, DW_AT_frame_base, call.pc).number;
    bool has_types = true;
    for (size_t i = MIN(locations.count, MOST_INLINED); i-- > 0;) {
        const struct location *location = &locations.items[i];
        if (!image_owns(image, location->function, location->file))
            continue;
        call.function = short_function_name(&(struct frame){.function = location->function});
        call.line = location->line;
        call.has_lost_a_variable = false;
        if (places[i].scope.addr)
            add_scope(&call, &places[i].scope, 0);
        has_types &= places[i].scope.addr || (image->has_dwarf && !*location->function);
        has_types &= !call.has_lost_a_variable || !(NATIVE_CALLEE_SAVED & ~frame->registers.known);
        if (*location->function && (call.has_lost_a_variable || !places[i].scope.addr))
            add_unnamed_locals(&call, !places[i].scope.addr);
    }
    return has_types;
}

bool roots_add(struct walk *walk) {
    static struct stack_frame frames[MOST_FRAMES];
    static struct lost_objects lost;
    struct images *images = walk->images;
    bool has_seen_all = true;
    for (size_t i = 0; i < images->count; i++)
        if (image_has_roots(images->loaded[i]))
            add_globals(walk, images->loaded[i]);
    for (size_t i = 0; i < walk->question->thread_count && !walk_is_late(walk); i++) {
        bool is_whole = false;
        size_t count = frames_unwind(images, walk->question->threads[i], frames, &is_whole);
        has_seen_all &= is_whole;
        lost.count = 0;
        while (count-- > 0)
            if (image_has_roots(frames[count].image))
                has_seen_all &= add_frame(walk, &frames[count], &lost);
    }
    return has_seen_all;
}
