#include "tool/symbols/elf_file.h"

#include "tool/base/clock.h"
#include "tool/base/memory.h"
#include "tool/base/ranges.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SPARE_DESCRIPTORS = 2, MOST_OPENS = 4, NAMES_BETWEEN_TRIMS = 32 };

struct elf_file {
    char *path;
    struct stat opened;
    Dwfl *session;
    Dwfl_Module *module;

    bool has_read_symbols, has_read_debug_info;
    unsigned names_read;
    struct ranges symbols;
    struct debug_info *debug_info;
    Dwarf_Addr debug_bias;
};

static const Dwfl_Callbacks callbacks = {
    .find_debuginfo = dwfl_standard_find_debuginfo,
    .section_address = dwfl_offline_section_address,
};

static bool has_build_id(Dwfl_Module *module, const char *expected) {
    const unsigned char *bytes = NULL;
    GElf_Addr address = 0;
    int size = dwfl_module_build_id(module, &bytes, &address);
    for (int i = 0; i < size; i++, expected += 2) {
        char digits[3];
        snprintf(digits, sizeof digits, "%02x", bytes[i]);
        if (strncmp(digits, expected, 2) != 0)
            return false;
    }
    return !*expected;
}

/* Under a low limit on open files, being able to write the report matters more than its names. */
static bool leaves_spare_descriptors(int descriptor) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) != 0 ||
           (rlim_t)descriptor + SPARE_DESCRIPTORS < limit.rlim_cur;
}

/* The number is higher for the moment in which the sampler's thread has a file open. */
static int open_with_spares(const char *path) {
    for (int tries = 0; tries < MOST_OPENS; tries++) {
        int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (descriptor < 0 || leaves_spare_descriptors(descriptor))
            return descriptor;
        close(descriptor);
        sleep_ns(MILLISECOND);
    }
    return -1;
}

static bool load(struct elf_file *file) {
    int descriptor = open_with_spares(file->path);
    if (descriptor < 0)
        return false;
    file->session = dwfl_begin(&callbacks);
    /* At a bias of 0, libdw's addresses are those of the file. It takes over the descriptor. */
    if (fstat(descriptor, &file->opened) == 0)
        file->module = dwfl_report_elf(file->session, file->path, file->path, descriptor, 0, true);
    if (!file->module)
        close(descriptor);
    return file->module && dwfl_report_end(file->session, NULL, NULL) == 0;
}

struct elf_file *elf_file_open(const char *path, const char *build_id) {
    /* The path comes from a ledger: opening a device or a FIFO could have effects, or block. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    struct elf_file *file = memory_alloc(1, sizeof *file);
    file->path = memory_copy(path);
    if (load(file) && has_build_id(file->module, build_id))
        return file;
    elf_file_close(file);
    return NULL;
}

void elf_file_close(struct elf_file *file) {
    if (!file)
        return;
    debug_info_free(file->debug_info);
    ranges_free(&file->symbols);
    dwfl_end(file->session);
    free(file->path);
    free(file);
}

bool elf_file_has_changed(const struct elf_file *file) {
    const struct stat *then = &file->opened;
    struct stat now;
    return stat(file->path, &now) == 0 && now.st_dev == then->st_dev &&
           now.st_ino == then->st_ino &&
           (now.st_size != then->st_size || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != then->st_mtim.tv_nsec);
}

time_t elf_file_modified(const struct elf_file *file) {
    return file->opened.st_mtime;
}

Dwfl_Module *elf_file_module(const struct elf_file *file) {
    return file->module;
}

/* Global symbols follow local ones in the table, so of two aliases the global one wins. */
static void read_symbols(struct elf_file *file) {
    int count = dwfl_module_getsymtab(file->module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start = 0;
        GElf_Word section = SHN_UNDEF;
        if (dwfl_module_getsym_info(file->module, i, &symbol, &start, &section, NULL, NULL) &&
            section != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            ranges_add(&file->symbols, start, start + symbol.st_size, (uint32_t)i);
    }
    ranges_sort(&file->symbols);
    file->has_read_symbols = true;
}

/* A framework's tables of symbols are tens of MiB, which would stay resident for the whole run. */
static void unmap_tables(struct elf_file *file) {
    GElf_Addr bias = 0;
    Elf *elf = dwfl_module_getelf(file->module, &bias);
    size_t size = 0;
    char *image = elf ? elf_rawfile(elf, &size) : NULL;
    size_t page = (size_t)getpagesize();
    /* A file that was unpacked, and not mapped, does not start on a page. */
    if (size != (size_t)file->opened.st_size || (uintptr_t)image % page)
        return;
    for (Elf_Scn *section = NULL; image && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_size < 2 * page ||
            header.sh_offset > size || header.sh_size > size - header.sh_offset ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM &&
             header.sh_type != SHT_STRTAB))
            continue;
        madvise(image + (header.sh_offset / page + 1) * page, (header.sh_size / page - 1) * page,
                MADV_DONTNEED);
    }
}

const char *elf_file_symbol(struct elf_file *file, uint64_t address) {
    if (!file->has_read_symbols)
        read_symbols(file);
    if (file->names_read++ % NAMES_BETWEEN_TRIMS == 0)
        unmap_tables(file);
    const struct range *range = ranges_find(&file->symbols, address);
    if (!range)
        return NULL;
    GElf_Sym symbol;
    GElf_Addr start = 0;
    return dwfl_module_getsym_info(file->module, (int)range->value, &symbol, &start, NULL, NULL,
                                   NULL);
}

size_t elf_file_places(struct elf_file *file, uint64_t address, struct source_place *places,
                       size_t capacity) {
    if (!file->has_read_debug_info) {
        Dwarf *dwarf = dwfl_module_getdwarf(file->module, &file->debug_bias);
        file->debug_info = dwarf ? debug_info_new(dwarf) : NULL;
        file->has_read_debug_info = true;
    }
    if (!file->debug_info)
        return 0;
    return debug_info_find(file->debug_info, address - file->debug_bias, places, capacity);
}
