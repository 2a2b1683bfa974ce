#include "tool/symbols/symbols.h"

#include "tool/base/memory.h"
#include "tool/symbols/elf_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_INLINED_CALLS = 64, MAX_BUILD_ID_BYTES = 64 };

/* From the C++ runtime, whose header is not for C. */
char *demangle(const char *mangled, char *buffer, size_t *size,
               int *status) __asm__("__cxa_demangle");

struct answer {
    uint64_t address;
    struct locations locations;
    UT_hash_handle hh;
};

struct symbol_module {
    char *key;             /* the build id and the path */
    struct elf_file *file; /* NULL if there is none to read */
    bool is_lost, wants_lines;
    struct answer *answers;
    UT_hash_handle hh;
};

struct symbols {
    int pid;
    struct symbol_module *modules;
    const char *sysroot;
};

void symbols_stay_offline(void) {
    if (getenv("DEBUGINFOD_URLS"))
        unsetenv("DEBUGINFOD_URLS");
}

struct symbols *symbols_new(int pid, bool use_debuginfod) {
    if (!use_debuginfod)
        symbols_stay_offline();
    struct symbols *symbols = memory_alloc(1, sizeof *symbols);
    symbols->pid = pid;
    return symbols;
}

void symbols_set_sysroot(struct symbols *symbols, const char *folder) {
    symbols->sysroot = folder;
}

const char *symbols_sysroot(const struct symbols *symbols) {
    return symbols->sysroot;
}

static void free_module(struct symbol_module *module) {
    struct answer *answer = module->answers;
    HASH_CLEAR(hh, module->answers);
    while (answer) {
        struct answer *next = answer->hh.next;
        for (size_t i = 0; i < answer->locations.count; i++) {
            free(answer->locations.items[i].function);
            free(answer->locations.items[i].file);
        }
        free(answer->locations.items);
        free(answer);
        answer = next;
    }
    elf_file_close(module->file);
    free(module->key);
    free(module);
}

void symbols_free(struct symbols *symbols) {
    struct symbol_module *module = symbols->modules;
    HASH_CLEAR(hh, symbols->modules);
    while (module) {
        struct symbol_module *next = module->hh.next;
        free_module(module);
        module = next;
    }
    free(symbols);
}

static struct elf_file *open_and_free(char *path, const char *build_id) {
    struct elf_file *file = elf_file_open(path, build_id);
    free(path);
    return file;
}

static struct elf_file *open_debug_file(const char *root, const char *build_id) {
    if (!*build_id)
        return NULL;
    return open_and_free(
        memory_format("%s/usr/lib/debug/.build-id/%.2s/%s.debug", root, build_id, build_id + 2),
        build_id);
}

static struct elf_file *open_module(const struct symbols *symbols, const char *path,
                                    const char *build_id) {
    int pid = symbols->pid;
    struct elf_file *file = symbols->sysroot ? open_debug_file(symbols->sysroot, build_id) : NULL;
    if (!file && symbols->sysroot)
        file = open_and_free(memory_format("%s/%s", symbols->sysroot, path), build_id);
    /* Without a build id, nothing shows that this machine's file of that name is the same. */
    if (!file && (!symbols->sysroot || *build_id))
        file = elf_file_open(path, build_id);
    if (!file && pid)
        file = open_and_free(memory_format("/proc/%d/root/%s", pid, path), build_id);
    if (!file && pid && *build_id)
        file = open_and_free(memory_format("/proc/%d/exe", pid), build_id);
    return file ? file : open_debug_file("", build_id);
}

/* Every stack ends in the C library, whose lines help nobody. Where its debug file is installed,
 * unpacking that would add a tenth of a second to the exit of every short program. */
static bool is_c_library(const char *path) {
    static const char *const names[] = {"libc.so", "libc-2.", "libpthread", "ld-linux", "ld-2."};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strncmp(basename(path), names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

struct symbol_module *symbols_module(struct symbols *symbols, const char *path,
                                     const void *build_id, size_t build_id_size) {
    char digits[2 * MAX_BUILD_ID_BYTES + 1] = "";
    for (size_t i = 0; i < build_id_size && i < MAX_BUILD_ID_BYTES; i++)
        snprintf(&digits[2 * i], 3, "%02x", ((const unsigned char *)build_id)[i]);
    char *key = memory_format("%s %s", digits, path);
    struct symbol_module *module = NULL;
    HASH_FIND_STR(symbols->modules, key, module);
    if (module) {
        free(key);
        return module;
    }
    module = memory_alloc(1, sizeof *module);
    module->key = key;
    module->file = open_module(symbols, path, digits);
    /* The vDSO has a name, but never had a file. */
    module->is_lost = !module->file && strchr(path, '/');
    module->wants_lines = !is_c_library(path);
    HASH_ADD_KEYPTR(hh, symbols->modules, key, strlen(key), module);
    return module;
}

struct elf_file *symbols_module_file(const struct symbol_module *module) {
    return module->file;
}

bool symbols_module_is_lost(const struct symbol_module *module) {
    return module->is_lost;
}

bool symbols_module_is_newer(const struct symbol_module *module, time_t moment) {
    /* A date in the future says only that some clock is wrong. */
    return module->file && elf_file_modified(module->file) > moment &&
           elf_file_modified(module->file) <= time(NULL);
}

/* Without a version, or the suffix of a compiler's copy such as .cold or .constprop.0. */
static char *readable_name(const char *symbol) {
    static const char *const suffixes[] = {"@",      ".cold",      ".constprop.", ".isra.",
                                           ".part.", ".lto_priv.", ".llvm.",      ".localalias"};
    char *name = memory_copy(symbol ? symbol : "");
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++) {
        char *suffix = strstr(name, suffixes[i]);
        if (suffix)
            *suffix = '\0';
    }
    char *demangled = symbols_demangle(name);
    if (!demangled)
        return name;
    free(name);
    return demangled;
}

static char *source_path(const struct source_place *place) {
    const char *file = place->file ? place->file : "";
    if (!*file || *file == '/' || !place->directory || *place->directory != '/')
        return memory_copy(file);
    while (strncmp(file, "./", 2) == 0)
        file += 2;
    return memory_format("%s/%s", place->directory, file);
}

static struct locations look_up(struct symbol_module *module, uint64_t address) {
    if (module->file && elf_file_has_changed(module->file)) {
        elf_file_close(module->file);
        module->file = NULL;
        module->is_lost = true;
    }
    struct source_place places[MAX_INLINED_CALLS] = {0};
    size_t count = 1;
    if (module->file && module->wants_lines) {
        size_t found = elf_file_places(module->file, address, places, MAX_INLINED_CALLS);
        count = found ? found : 1;
    }
    if (module->file) {
        /* The symbol has the scope and the parameters even where the debug info has a bare name. */
        const char *symbol = elf_file_symbol(module->file, address);
        if (symbol)
            places[count - 1].function = symbol;
    }
    struct location *items = memory_alloc(count, sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = (struct location){.function = readable_name(places[i].function),
                                     .file = source_path(&places[i]),
                                     .line = places[i].line};
    return (struct locations){items, count};
}

struct locations symbols_find(struct symbol_module *module, uint64_t address) {
    struct answer *answer = NULL;
    HASH_FIND(hh, module->answers, &address, sizeof address, answer);
    if (!answer) {
        answer = memory_alloc(1, sizeof *answer);
        answer->address = address;
        answer->locations = look_up(module, address);
        HASH_ADD(hh, module->answers, address, sizeof address, answer);
    }
    return answer->locations;
}

char *symbols_demangle(const char *name) {
    int status = 0;
    return strncmp(name, "_Z", 2) == 0 ? demangle(name, NULL, NULL, &status) : NULL;
}
