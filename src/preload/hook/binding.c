#include "preload/hook/binding.h"

#include "preload/base/arena.h"
#include "preload/base/compiler.h"
#include "preload/base/elf_lookup.h"

COLD void *binding_resolve(struct bindings *bindings, const void *from, const char *name,
                           binding_resolver *resolve) {
    uint32_t epoch = modules_epoch();
    const struct module *module = module_at((uintptr_t)from);
    uintptr_t start = module ? module->start : 0;
    uintptr_t size = module ? module->end - start : 0;
    struct binding *binding = atomic_load(&bindings->first);
    while (binding && (binding->start != start || binding->size != size))
        binding = binding->next;
    if (binding && atomic_load(&binding->epoch) == epoch)
        return atomic_load(&binding->target);

    void *target = resolve(from, name);
    bool is_new = !binding;
    if (!target || (is_new && !(binding = arena_alloc(sizeof *binding))))
        return target;
    atomic_store(&binding->target, target);
    atomic_store(&binding->epoch, epoch);
    if (is_new) {
        binding->start = start;
        binding->size = size;
        binding->next = atomic_load(&bindings->first);
        while (!atomic_compare_exchange_weak(&bindings->first, &binding->next, binding)) {
        }
    }
    return target;
}

void *binding_sibling(const void *real, const char *name) {
    void *sibling = elf_find_beside(real, name);
    sibling = sibling ? sibling : elf_find(name);
    return sibling ? sibling : BINDING_MISSING;
}
