#include "preload/base/elf_lookup.h"

#include "preload/base/elf_tables.h"
#include "preload/base/libc.h"
#include "preload/base/modules.h"

#include <string.h>

enum { MAX_DEPENDENCIES = 256 };

struct search {
    const char *name;
    const void *address;
    bool has_passed; /* the module at `address`, or ours */
    size_t index;
    size_t count;
    bool first_was_there_at_start;
    struct elf_definition found;
};

static struct elf_definition definition_in(const struct dl_phdr_info *info, const char *name) {
    struct elf_tables tables = elf_tables_of(info);
    return elf_definition_in(&tables, name);
}

static int find_first(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct search *search = context;
    if (module_is_ours(info) || (search->address && !module_holds(info, search->address)))
        return 0;
    search->found = definition_in(info, search->name);
    return search->address || search->found.address;
}

static struct elf_definition find(const void *address, const char *name) {
    struct search search = {.name = name, .address = address};
    modules_walk(find_first, &search);
    return search.found;
}

void *elf_find(const char *name) {
    return find(NULL, name).address;
}

void *elf_find_beside(const void *address, const char *name) {
    return address ? find(address, name).address : NULL;
}

bool elf_has_version(const void *definition, const char *name, const char *version) {
    const char *own = definition ? find(definition, name).version : NULL;
    return own && strcmp(own, version) == 0;
}

static int find_after_caller(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct search *search = context;
    bool is_ours = module_is_ours(info);
    if (search->has_passed && definition_in(info, search->name).address)
        return is_ours ? 1 : -1;
    search->has_passed |= module_holds(info, search->address);
    return is_ours ? -1 : 0;
}

bool elf_next_is_ours(const void *caller, const char *name) {
    struct search search = {.name = name, .address = caller};
    return modules_walk(find_after_caller, &search) == 1;
}

static int find_later_at_start(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct search *search = context;
    if (search->index++ == modules_at_start())
        return 1;
    if (search->has_passed && !module_is_ours(info))
        search->found = definition_in(info, search->name);
    search->has_passed |= module_holds(info, search->address);
    return search->found.address != NULL;
}

void *elf_find_after(const void *caller, const char *name) {
    struct search search = {.name = name, .address = caller};
    modules_walk(find_later_at_start, &search);
    return search.found.address;
}

/* A breadth-first search, as the loader's. Only one runs at a time, inside modules_walk. */
static struct {
    const char *names[MAX_DEPENDENCIES];
    size_t count;
    const char *wanted;
} queue;

static void enqueue_dependencies(const struct elf_tables *tables) {
    for (const ElfW(Dyn) *entry = tables->dynamic; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag != DT_NEEDED)
            continue;
        const char *name = tables->strings + entry->d_un.d_val;
        size_t i = 0;
        while (i < queue.count && strcmp(queue.names[i], name) != 0)
            i++;
        if (i == queue.count && i < MAX_DEPENDENCIES)
            queue.names[queue.count++] = name;
    }
}

static int search_dependency(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct search *search = context;
    struct elf_tables tables = elf_tables_of(info);
    if (strcmp(module_name(info->dlpi_name), module_name(queue.wanted)) != 0 &&
        !(tables.soname && strcmp(tables.soname, queue.wanted) == 0))
        return 0;
    if (!module_is_ours(info))
        search->found = elf_definition_in(&tables, search->name);
    enqueue_dependencies(&tables);
    return 1;
}

static int search_from_caller(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct search *search = context;
    if (!module_holds(info, search->address))
        return 0;
    struct elf_tables tables = elf_tables_of(info);
    if (!module_is_ours(info) && info->dlpi_name[0])
        search->found = elf_definition_in(&tables, search->name);
    queue.count = 0;
    enqueue_dependencies(&tables);
    for (size_t i = 0; i < queue.count && !search->found.address; i++) {
        queue.wanted = queue.names[i];
        modules_walk(search_dependency, search);
    }
    return 1;
}

static struct elf_definition find_in_dependencies(const void *caller, const char *name) {
    struct search search = {.name = name, .address = caller};
    modules_walk(search_from_caller, &search);
    return search.found;
}

void *elf_find_in_dependencies(const void *caller, const char *name) {
    return find_in_dependencies(caller, name).address;
}

static int count_after_ours(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct search *search = context;
    struct elf_definition definition = {0};
    if (search->has_passed)
        definition = definition_in(info, search->name);
    if (definition.address && !search->count++) {
        search->found = definition;
        search->first_was_there_at_start = search->index < modules_at_start();
    }
    search->has_passed |= module_is_ours(info);
    search->index++;
    return 0;
}

/* The loader takes the first global definition of the version that the caller was linked to, and
 * then one from the caller's own dependencies. Two CUDA runtimes differ by their versions. */
void *elf_find_next(const void *caller, const char *name) {
    struct search search = {.name = name};
    modules_walk(count_after_ours, &search);
    if (search.count < 2)
        return search.found.address;
    struct elf_definition global = search.found;
    if (!search.first_was_there_at_start) {
        /* Only the loader knows which of the later modules are global. */
        void *address = libc_next_global(name);
        global = address ? find(address, name) : (struct elf_definition){0};
    }
    struct elf_definition own = find_in_dependencies(caller, name);
    /* An interposer before us has the name itself, and is calling on to what follows us. */
    if (own.address && elf_next_is_ours(own.address, name))
        own = (struct elf_definition){0};
    if (global.address && (!global.version || !own.version || !strcmp(global.version, own.version)))
        return global.address;
    return own.address ? own.address : search.found.address;
}
