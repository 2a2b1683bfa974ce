#include "preload/pools/vtables.h"

#include "preload/base/compiler.h"
#include "preload/base/modules.h"
#include "preload/stacks/stack_pages.h"

#include <string.h>

/* Vtables lie in the part of a module that is made read-only after relocation. */
struct image {
    const void *inside;
    struct dl_phdr_info info;
    void **constants, **constants_end;
};

static int find_image(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct image *image = context;
    if (!module_holds(info, image->inside))
        return 0;
    image->info = (struct dl_phdr_info){
        .dlpi_addr = info->dlpi_addr, .dlpi_phdr = info->dlpi_phdr, .dlpi_phnum = info->dlpi_phnum};
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + header->p_vaddr;
        if (header->p_type == PT_GNU_RELRO) {
            image->constants = (void **)((start + sizeof(void *) - 1) & -sizeof(void *));
            image->constants_end = (void **)((start + header->p_memsz) & -sizeof(void *));
        }
    }
    return 1;
}

static struct image image_at(const void *inside) {
    struct image image = {.inside = inside};
    modules_walk(find_image, &image);
    return image;
}

static bool is_constant(const struct image *image, const void *address) {
    return (void **)address >= image->constants && (void **)address < image->constants_end;
}

/* A vtable has 0 and then the type_info before it, and a type_info has the name after its vptr. */
UNSANITIZED static const char *class_at(const struct image *image, void *const *vtable) {
    void *const *type = vtable[-1];
    if (vtable[-2] || (uintptr_t)type % sizeof(void *) || !is_constant(image, type + 1) ||
        !module_holds(&image->info, type[1]))
        return "";
    const char *name = type[1];
    return name + (name[0] == '*');
}

const char *vtable_class_of(const void *object) {
    bool can_read = (uintptr_t)object % sizeof(void *) == 0 &&
                    page_is_readable((uintptr_t)object & -(uintptr_t)STACK_PAGE);
    void *const *vtable = can_read ? *(void *const *const *)object : NULL;
    struct image image = image_at(vtable);
    return vtable && is_constant(&image, vtable - 2) ? class_at(&image, vtable) : "";
}

UNSANITIZED void **vtable_find(const void *inside, const char *class_name) {
    struct image image = image_at(inside);
    for (void **vtable = image.constants; vtable && vtable + 2 < image.constants_end; vtable++) {
        const char *name = class_at(&image, vtable + 2);
        if (name[0] == class_name[0] && strcmp(name, class_name) == 0 &&
            !is_constant(&image, vtable[2]) && module_holds(&image.info, vtable[2]))
            return vtable + 2;
    }
    return NULL;
}

UNSANITIZED size_t vtable_size(void *const *vtable) {
    struct image image = image_at(vtable);
    size_t size = 0;
    while (is_constant(&image, &vtable[size]) && module_is_code(vtable[size]))
        size++;
    return size;
}

bool vtable_replace(void **vtable, void *function, void *replacement) {
    for (size_t i = 0, size = vtable_size(vtable); i < size; i++)
        if (vtable[i] == function)
            return patch_slot(&vtable[i], replacement);
    return false;
}

UNSANITIZED bool vtable_replace_all(void *function, void *replacement) {
    struct image image = image_at(function);
    bool has_replaced = false;
    for (void **slot = image.constants; slot < image.constants_end; slot++)
        if (*slot == function)
            has_replaced |= patch_slot(slot, replacement);
    return has_replaced;
}
