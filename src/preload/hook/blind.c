#include "preload/hook/blind.h"

#include "preload/base/elf_lookup.h"
#include "preload/base/elf_tables.h"
#include "preload/base/lock.h"
#include "preload/hook/hook.h"
#include "preload/hook/loader.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { TEXT_BYTES = 320, CHECKED_PLUGINS = 256 };

static _Atomic bool seen[API_COUNT];
static _Atomic bool is_watching;
static char pending[TEXT_BYTES]; /* the first blind spot from before the recorder started */
static _Atomic bool has_pending;

void blind_saw(enum gpu_api api) {
    if (!atomic_load_explicit(&seen[api], memory_order_relaxed))
        atomic_store(&seen[api], true);
}

void blind_spot(const char *format, ...) {
    char text[TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (recorder_is_started())
        record_text_note(NOTE_BLIND, text);
    else if (!atomic_exchange(&has_pending, true))
        memcpy(pending, text, sizeof text);
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_api_library(const char *path) {
    const char *name = module_name(path);
    return starts_with(name, "libOpenCL") || starts_with(name, "libcuda.so");
}

static bool is_opencl_vendor(const struct dl_phdr_info *info) {
    struct elf_tables tables = elf_tables_of(info);
    return !module_is_ours(info) && !is_api_library(info->dlpi_name) &&
           (elf_definition_in(&tables, "clIcdGetPlatformIDsKHR").address ||
            (elf_definition_in(&tables, "clGetExtensionFunctionAddress").address &&
             !elf_definition_in(&tables, "clCreateBuffer").address));
}

struct loaded {
    bool cuda_driver, opencl_vendor;
};

static int note_loaded(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct loaded *loaded = context;
    loaded->cuda_driver |= starts_with(module_name(info->dlpi_name), "libcuda.so");
    loaded->opencl_vendor |= is_opencl_vendor(info);
    return 0;
}

static int find_api_library(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    return is_api_library(info->dlpi_name) && (!context || module_holds(info, context));
}

static bool names_api_library(const struct dl_phdr_info *info) {
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        const void *start = (const void *)(info->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_R && !(segment->p_flags & PF_W) &&
            (memmem(start, segment->p_filesz, "libcuda.so", strlen("libcuda.so")) ||
             memmem(start, segment->p_filesz, "libOpenCL.so", strlen("libOpenCL.so"))))
            return true;
    }
    return false;
}

/* Whether the loader has bound this module to a GPU library, or to libc's dlsym, and not to us. */
static bool goes_round_us(const struct dl_phdr_info *info) {
    struct elf_tables tables = elf_tables_of(info);
    for (size_t list = 0; list < COUNT_OF(tables.relocations); list++) {
        for (size_t i = 0; i < tables.relocations[list].count; i++) {
            const ElfW(Rela) *relocation = &tables.relocations[list].items[i];
            const ElfW(Sym) *symbol = &tables.symbols[ELF64_R_SYM(relocation->r_info)];
            if (symbol->st_shndx != SHN_UNDEF || !symbol->st_name)
                continue;
            const char *name = tables.strings + symbol->st_name;
            bool is_dlsym = name[0] == 'd' && strcmp(name, "dlsym") == 0;
            if (!is_dlsym && !hook_named(name))
                continue;
            void *target = NULL;
            memcpy(&target, (const void *)(tables.bias + relocation->r_offset), sizeof target);
            if (is_dlsym ? target == loader_libc_dlsym() && names_api_library(info)
                         : target && modules_walk(find_api_library, target))
                return true;
        }
    }
    return false;
}

struct check {
    const struct link_map *only; /* NULL for all that were loaded after start-up */
    size_t index;
};

static int check_module(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct check *check = context;
    const char *name = module_name(info->dlpi_name);
    if (check->index++ < modules_at_start() ||
        (check->only && check->only->l_addr != info->dlpi_addr) || is_api_library(name) ||
        starts_with(name, "libnvidia-") || is_opencl_vendor(info))
        return 0;
    if (goes_round_us(info))
        blind_spot("%s reaches the GPU without passing through gpuleak, as a library loaded with "
                   "RTLD_DEEPBIND does: what it makes and releases was not seen",
                   name);
    return 0;
}

static void check_modules(const void *only) {
    if (modules_walk(find_api_library, NULL))
        modules_walk(check_module, &(struct check){.only = only});
}

/* Checked as early as this, a blind spot is in the report after a kill too. */
UNSANITIZED void blind_check_plugin(void *handle) {
    static void *_Atomic checked[CHECKED_PLUGINS];
    if (is_watching && !inside_recorder &&
        atomic_exchange(&checked[(uintptr_t)handle / 16 % CHECKED_PLUGINS], handle) != handle)
        check_modules(handle);
}

void blind_check_before_close(void *handle) {
    if (handle && !inside_recorder)
        check_modules(handle);
}

void blind_check_at_start(void) {
    is_watching = true;
    if (atomic_load(&has_pending))
        record_text_note(NOTE_BLIND, pending);
    check_modules(NULL);
}

/* The driver maps its device when it is initialised, not when it is merely loaded. */
static bool cuda_device_is_mapped(void) {
    enum { OVERLAP = 32 };
    static char text[4096];
    int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    bool found = false;
    ssize_t length = 0;
    while (!found && fd >= 0 && (length = read(fd, text + OVERLAP, sizeof text - OVERLAP)) > 0) {
        size_t size = OVERLAP + (size_t)length;
        found = memmem(text, size, "/dev/nvidia-uvm", strlen("/dev/nvidia-uvm")) ||
                memmem(text, size, "/dev/nvmap", strlen("/dev/nvmap"));
        memmove(text, text + length, OVERLAP);
    }
    if (fd >= 0)
        close(fd);
    return found;
}

void blind_check_at_exit(void) {
    /* A forked child has its parent's libraries, and may never have used them. */
    if (recorder_is_forked() && !recorder_is_started())
        return;
    struct loaded loaded = {0};
    modules_walk(note_loaded, &loaded);
    check_modules(NULL);
    if (loaded.opencl_vendor && !seen[API_OPENCL] && !has_pending)
        blind_spot("an OpenCL driver is loaded, but no OpenCL call passed through gpuleak");
    if (loaded.cuda_driver && !seen[API_CUDA] && !seen[API_OPENCL] && !has_pending &&
        cuda_device_is_mapped())
        blind_spot(cuda_hooks[0] ? "CUDA is in use, but no CUDA call passed through gpuleak"
                                 : "CUDA is in use, but this gpuleak was built without CUDA");
    if (has_pending)
        recorder_start();
}
