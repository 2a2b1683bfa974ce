#include "tool/holders/images.h"

#include "tool/base/memory.h"
#include "tool/known/libraries.h"
#include "tool/model/names.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

bool image_owns(const struct image *image, const char *name, const char *file) {
    const struct frame frame = {.function = name,
                                .file = file,
                                .module = image->path,
                                .line = *file || !*name,
                                .in_program = image->loaded.is_program};
    struct frame_facts facts = facts_of_frame(&frame);
    return frame_is_mine(&frame, image->all->mine) ||
           (facts.origin == ORIGIN_OWN && !facts.is_runtime_call);
}

bool image_has_roots(const struct image *image) {
    return image->is_users && (image->loaded.is_program || image->loaded.entry);
}

struct elf_file *image_file(struct image *image) {
    if (!image->symbols) {
        uint8_t build_id[64];
        size_t size = MIN(image->loaded.build_id_size, sizeof build_id);
        target_read(image->all->target, image->loaded.build_id, build_id, size);
        image->symbols = symbols_module(image->all->symbols, image->path, build_id, size);
    }
    return symbols_module_file(image->symbols);
}

static void read_data_symbols(struct image *image, Dwfl_Module *module) {
    int count = dwfl_module_getsymtab(module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start = 0;
        GElf_Word section = SHN_UNDEF;
        const char *name =
            dwfl_module_getsym_info(module, i, &symbol, &start, &section, NULL, NULL);
        if (!name || section == SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) != STT_OBJECT ||
            symbol.st_size < sizeof(uint64_t))
            continue;
        ranges_add(&image->data_ranges, start, start + symbol.st_size, (uint32_t)image->data_count);
        image->data = memory_grow(image->data, image->data_count, sizeof *image->data);
        image->data[image->data_count++] = (struct data_symbol){name, start, symbol.st_size};
    }
    ranges_sort(&image->data_ranges);
}

static void read_image(struct image *image) {
    struct elf_file *file = image_file(image);
    if (!file)
        return;
    read_data_symbols(image, elf_file_module(file));
    Dwarf *dwarf = dwfl_module_getdwarf(elf_file_module(file), &image->dwarf_bias);
    image->has_dwarf = dwarf;
    if (dwarf)
        catalog_read(&image->catalog, dwarf);
    /* The first look-up lists the units and the functions, which a search then need not. */
    symbols_find(image->symbols, 0);
}

static struct image *image_of(struct images *images, const struct native_module *module) {
    for (size_t i = 0; i < images->known_count; i++)
        if (images->known[i]->loaded.path == module->path &&
            images->known[i]->loaded.bias == module->bias)
            return images->known[i];
    struct image *image = memory_alloc(1, sizeof *image);
    *image = (struct image){.all = images, .loaded = *module};
    image->path = memory_alloc(module->path_size + 1U, 1);
    target_read(images->target, module->path, image->path, module->path_size);
    image->is_users = !module->is_ours && image_owns(image, "", "");
    if (image->is_users)
        read_image(image);
    images->known = memory_grow(images->known, images->known_count, sizeof *images->known);
    images->known[images->known_count++] = image;
    return image;
}

void images_update(struct images *images, const struct native_question *question) {
    images->count = 0;
    images->loaded = memory_resize(images->loaded, question->module_count * sizeof *images->loaded);
    for (size_t i = 0; i < question->module_count; i++) {
        struct image *image = image_of(images, &question->modules[i]);
        image->loaded = question->modules[i];
        images->loaded[images->count++] = image;
    }
}

/* A library may lie in a gap of the program, which comes first. */
struct image *image_at(const struct images *images, uint64_t address) {
    for (size_t i = images->count; i-- > 0;)
        if (address >= images->loaded[i]->loaded.start && address < images->loaded[i]->loaded.end)
            return images->loaded[i];
    return NULL;
}

const struct data_symbol *image_symbol_at(const struct image *image, uint64_t address) {
    const struct range *range = ranges_find(&image->data_ranges, address - image->loaded.bias);
    return range ? &image->data[range->value] : NULL;
}
