#include "preload/base/modules.h"

#include "preload/base/arena.h"
#include "preload/base/compiler.h"
#include "preload/base/fork_guard.h"
#include "preload/base/startup.h"

#include <errno.h>
#include <gnu/lib-names.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define ONE_UNLOAD (UINT64_C(1) << 32)

static struct module *_Atomic modules; /* only those that were asked for; changed inside a walk */
READ_MOSTLY _Atomic uint64_t modules_state = 1;
READ_MOSTLY static _Atomic uint32_t adoptions;
static unsigned long long unloads_seen;
static size_t count_at_start;
static bool is_loaded_late;
static char path_buffer[2 * PATH_MAX];

struct visitor {
    int (*visit)(struct dl_phdr_info *info, size_t size, void *context);
    void *context;
    int result;
};

/* The loader's lock, which is held here, is what keeps walks apart. The counter only tells a race
 * detector so. */
static int walk_under_lock(struct dl_phdr_info *info, size_t size, void *context) {
    static _Atomic uint32_t walks;
    struct visitor *visitor = context;
    (void)info;
    (void)size;
    atomic_fetch_add(&walks, 1);
    visitor->result = dl_iterate_phdr(visitor->visit, visitor->context);
    atomic_fetch_add(&walks, 1);
    return 1;
}

int modules_walk(int (*visit)(struct dl_phdr_info *info, size_t size, void *context),
                 void *context) {
    struct visitor visitor = {visit, context, 0};
    int saved_errno = errno;
    fork_guard_enter();
    dl_iterate_phdr(walk_under_lock, &visitor);
    fork_guard_leave();
    errno = saved_errno;
    return visitor.result;
}

bool module_holds(const struct dl_phdr_info *info, const void *address) {
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

bool module_is_ours(const struct dl_phdr_info *info) {
    return module_holds(info, &adoptions);
}

const char *module_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void find_build_id(struct module *module, const ElfW(Phdr) * segment) {
    size_t mask = segment->p_align == 8 ? 7 : 3;
    const uint8_t *notes = (const uint8_t *)(module->bias + segment->p_vaddr);
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t body = (at + sizeof *note + note->n_namesz + mask) & ~mask;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
            body + note->n_descsz <= segment->p_memsz && memcmp(note + 1, "GNU", 4) == 0) {
            module->build_id = notes + body;
            module->build_id_size = note->n_descsz;
        }
        at = (body + note->n_descsz + mask) & ~mask;
    }
}

/* Its strings and its build id are the loader's, and go when the module does. */
static struct module describe(const struct dl_phdr_info *info) {
    struct module module = {.start = UINTPTR_MAX,
                            .bias = info->dlpi_addr,
                            .loader_name = info->dlpi_name,
                            .is_program = !info->dlpi_name[0],
                            .is_ours = module_is_ours(info)};
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = module.bias + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && start < module.start)
            module.start = start;
        if (segment->p_type == PT_LOAD && start + segment->p_memsz > module.end)
            module.end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD && module.segment_count < MODULE_SEGMENTS)
            module.segments[module.segment_count++].start = start;
        if (segment->p_type == PT_LOAD)
            module.segments[module.segment_count - 1].end = start + segment->p_memsz;
        if (segment->p_type == PT_GNU_EH_FRAME)
            module.eh_frame_hdr = (const uint8_t *)start;
        if (segment->p_type == PT_NOTE && module_holds(info, (const void *)start))
            find_build_id(&module, segment);
    }
    return module;
}

static bool is_same(const struct module *a, const struct module *b) {
    return a->start == b->start && a->end == b->end && a->eh_frame_hdr == b->eh_frame_hdr &&
           strcmp(a->loader_name, b->loader_name) == 0 && a->build_id_size == b->build_id_size &&
           (!a->build_id_size || memcmp(a->build_id, b->build_id, a->build_id_size) == 0);
}

static const char *read_link(const char *link) {
    ssize_t length = readlink(link, path_buffer, sizeof path_buffer - 1);
    if (length <= 0)
        return NULL;
    path_buffer[length] = '\0';
    return path_buffer;
}

/* The reporter may open the file from another directory, and long after this. */
static const char *absolute_path(const struct module *module) {
    const char *name = module->loader_name;
    const char *path = NULL;
    if (module->is_program) {
        /* Without AT_BASE the program was started through the loader, and the link names that. */
        path = getauxval(AT_BASE) ? read_link("/proc/self/exe") : NULL;
        name = getauxval(AT_BASE) ? (const char *)getauxval(AT_EXECFN) : program_invocation_name;
    } else if (name[0] != '/' && access(name, F_OK) == 0 && getcwd(path_buffer, PATH_MAX)) {
        size_t length = strlen(path_buffer);
        snprintf(path_buffer + length, sizeof path_buffer - length, "/%s", name);
        path = path_buffer;
    }
    return path ? path : startup_absolute(name ? name : "", path_buffer, sizeof path_buffer);
}

static void *copy_of(const void *bytes, size_t size) {
    void *copy = arena_alloc(size + 1);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

static struct module *adopt(const struct module *seen) {
    for (struct module *module = atomic_load(&modules); module; module = module->next) {
        /* Without a build id, a file that was loaded again may be another file. */
        if (is_same(module, seen) && (seen->build_id_size || atomic_load(&module->is_loaded))) {
            atomic_store(&module->is_loaded, true);
            return module;
        }
    }
    const char *path = absolute_path(seen);
    struct module *module = copy_of(seen, sizeof *seen);
    if (!module)
        return NULL;
    module->path = copy_of(path, strlen(path));
    module->loader_name = copy_of(seen->loader_name, strlen(seen->loader_name));
    module->build_id = copy_of(seen->build_id, seen->build_id_size);
    if (!module->path || !module->loader_name || !module->build_id)
        return NULL;
    atomic_store(&module->is_loaded, true);
    module->next = atomic_load(&modules);
    atomic_store(&modules, module);
    return module;
}

static int is_this_module(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    const struct module *module = context;
    if (info->dlpi_addr != module->bias)
        return 0;
    struct module seen = describe(info);
    return is_same(module, &seen);
}

static void notice_unloads(const struct dl_phdr_info *info) {
    if (info->dlpi_subs == unloads_seen)
        return;
    unloads_seen = info->dlpi_subs;
    for (struct module *module = atomic_load(&modules); module; module = module->next)
        if (atomic_load(&module->is_loaded) && !modules_walk(is_this_module, module))
            atomic_store(&module->is_loaded, false);
    atomic_fetch_add(&modules_state, 1);
}

struct search {
    uintptr_t address;
    struct module *found;
};

static int adopt_if_holding(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct search *search = context;
    notice_unloads(info);
    if (!search->address)
        return 1;
    if (!module_holds(info, (const void *)search->address))
        return 0;
    struct module seen = describe(info);
    search->found = adopt(&seen);
    atomic_fetch_add(&adoptions, 1);
    return 1;
}

COLD static struct module *search_loader(uintptr_t address) {
    struct search search = {.address = address};
    modules_walk(adopt_if_holding, &search);
    return search.found;
}

bool module_contains(const struct module *module, uintptr_t address) {
    for (size_t i = 0;
         address < module->end && address >= module->start && i < module->segment_count; i++)
        if (address >= module->segments[i].start && address < module->segments[i].end)
            return true;
    return false;
}

struct module *module_at(uintptr_t address) {
    modules_epoch();
    for (struct module *module = atomic_load(&modules); module; module = module->next)
        if (module_contains(module, address) && atomic_load(&module->is_loaded))
            return module;
    return search_loader(address);
}

uint32_t modules_epoch(void) {
    /* Before dlclose returns, another thread may already have loaded something at its addresses. */
    if (UNLIKELY(atomic_load(&modules_state) >= ONE_UNLOAD))
        search_loader(0);
    return (uint32_t)atomic_load(&modules_state);
}

uint32_t modules_changes(void) {
    return (uint32_t)atomic_load(&modules_state) + atomic_load(&adoptions);
}

void modules_unload_begin(void) {
    atomic_fetch_add(&modules_state, ONE_UNLOAD);
}

void modules_unload_end(void) {
    search_loader(0);
    atomic_fetch_sub(&modules_state, ONE_UNLOAD);
}

const struct module *module_of_ours(void) {
    return module_at((uintptr_t)&adoptions);
}

static int count_module(struct dl_phdr_info *info, size_t size, void *count) {
    (void)size;
    (void)info;
    ++*(size_t *)count;
    return 0;
}

static int read_loads(struct dl_phdr_info *info, size_t size, void *loads) {
    (void)size;
    *(uint64_t *)loads = info->dlpi_adds;
    return 1;
}

bool modules_changed_since(_Atomic uint64_t *seen) {
    uint64_t loads = 0;
    modules_walk(read_loads, &loads);
    return atomic_exchange(seen, loads) != loads;
}

struct name_search {
    bool (*test)(const char *name);
    const void **insides;
    size_t room, count;
};

static int add_if_named(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct name_search *search = context;
    if (search->test(module_name(info->dlpi_name)))
        search->insides[search->count++] = info->dlpi_phdr;
    return search->count == search->room;
}

size_t modules_named(bool (*test)(const char *name), const void **insides, size_t room) {
    struct name_search search = {test, insides, room, 0};
    modules_walk(add_if_named, &search);
    return search.count;
}

size_t modules_count(void) {
    size_t count = 0;
    modules_walk(count_module, &count);
    return count;
}

static int find_ours_or_libc(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    (void)context;
    if (module_is_ours(info))
        return 1;
    return strcmp(module_name(info->dlpi_name), LIBC_SO) == 0 ? -1 : 0;
}

void modules_note_start(void) {
    count_at_start = modules_count();
    is_loaded_late = modules_walk(find_ours_or_libc, NULL) < 0;
}

bool modules_we_came_late(void) {
    return is_loaded_late;
}

size_t modules_at_start(void) {
    return count_at_start;
}

static int find_code(struct dl_phdr_info *info, size_t size, void *address) {
    (void)size;
    for (const ElfW(Phdr) *at = info->dlpi_phdr; at < info->dlpi_phdr + info->dlpi_phnum; at++)
        if (at->p_type == PT_LOAD && at->p_flags & PF_X &&
            (uintptr_t)address - info->dlpi_addr - at->p_vaddr < at->p_memsz)
            return 1;
    return 0;
}

bool module_is_code(const void *address) {
    return modules_walk(find_code, (void *)address);
}

/* From the end, since constants follow the code. */
const char *module_text_in(const struct dl_phdr_info *info, const char *text) {
    for (const ElfW(Phdr) *at = info->dlpi_phdr + info->dlpi_phnum; at-- > info->dlpi_phdr;) {
        const char *found = at->p_type == PT_LOAD && (at->p_flags & (PF_R | PF_W)) == PF_R
                                ? memmem((const void *)(info->dlpi_addr + at->p_vaddr),
                                         at->p_filesz, text, strlen(text))
                                : NULL;
        if (found)
            return found + strlen(text);
    }
    return NULL;
}

struct text_search {
    const void *inside;
    const char *text;
};

static int find_text(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct text_search *search = context;
    if (!module_holds(info, search->inside))
        return 0;
    search->text = module_text_in(info, search->text);
    return 1;
}

const char *module_text_after(const void *inside, const char *text) {
    struct text_search search = {inside, text};
    return modules_walk(find_text, &search) ? search.text : NULL;
}
