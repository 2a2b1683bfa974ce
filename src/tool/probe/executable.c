#include "tool/probe/executable.h"

#include "tool/probe/host.h"
#include "tool/symbols/symbols.h"

#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { MOST_INTERPRETERS = 4, FIRST_LINE_BYTES = 256 };

/* This program's own header, which the linker names. */
extern const ElfW(Ehdr) __ehdr_start;

static int check_runnable(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || access(path, X_OK) != 0)
        return errno;
    return S_ISREG(status.st_mode) ? 0 : EACCES;
}

static int search_path(const char *name, char path[PATH_MAX]) {
    if (!*name || strchr(name, '/')) {
        snprintf(path, PATH_MAX, "%s", name);
        return check_runnable(path);
    }
    const char *folders = getenv("PATH");
    int error = ENOENT;
    for (const char *at = folders ? folders : "/bin:/usr/bin";; at++) {
        int length = (int)strcspn(at, ":");
        snprintf(path, PATH_MAX, "%.*s%s%s", length, at, length ? "/" : "", name);
        int cause = check_runnable(path);
        if (!cause)
            return 0;
        error = cause == EACCES ? cause : error;
        at += length;
        if (!*at)
            return error;
    }
}

/* Replaces the path of a script with that of its interpreter. Returns whether it was one. */
static bool follow_script(char path[PATH_MAX]) {
    char line[FIRST_LINE_BYTES];
    if (!host_read_file(path, line, sizeof line) || strncmp(line, "#!", 2) != 0)
        return false;
    char *interpreter = line + 2 + strspn(line + 2, " \t");
    size_t length = strcspn(interpreter, " \t\n");
    snprintf(path, PATH_MAX, "%.*s", (int)length, interpreter);

    /* In `#!/usr/bin/env python3`, it is Python that runs the script. */
    char *argument = interpreter + length + strspn(interpreter + length, " \t");
    argument[strcspn(argument, " \t\n")] = '\0';
    if (strcmp(basename(path), "env") == 0 && *argument && *argument != '-' &&
        search_path(argument, path) != 0)
        snprintf(path, PATH_MAX, "%s", argument);
    return true;
}

static Elf *elf_open(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    elf_cntl(elf, ELF_C_FDDONE);
    close(descriptor);
    return elf;
}

static bool has_segment(Elf *elf, uint32_t type) {
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == type)
            return true;
    return false;
}

static void inspect_elf(struct executable *executable) {
    Elf *elf = elf_open(executable->path);
    GElf_Ehdr header;
    executable->is_elf = gelf_getehdr(elf, &header) != NULL;
    if (executable->is_elf) {
        executable->is_foreign = header.e_machine != __ehdr_start.e_machine ||
                                 header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS];
        /* The loader has no interpreter either, when it is run by hand, but it does preload. */
        executable->is_static = !has_segment(elf, PT_INTERP) &&
                                !elf_has_dynamic_symbol(executable->path, "_rtld_global");
    }
    elf_end(elf);
}

static void inspect_privileges(struct executable *executable) {
    struct stat status;
    struct statvfs mount;
    if (stat(executable->path, &status) != 0 || statvfs(executable->path, &mount) != 0)
        return;
    bool sets_user = status.st_mode & S_ISUID;
    bool sets_group = (status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP);
    bool has_capabilities = getxattr(executable->path, "security.capability", NULL, 0) > 0;
    bool is_allowed = !(mount.f_flag & ST_NOSUID) && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1;
    executable->is_set_id = sets_user || sets_group;
    executable->gains_privileges = is_allowed && ((sets_user && status.st_uid != getuid()) ||
                                                  (sets_group && status.st_gid != getgid()) ||
                                                  (has_capabilities && getuid() != 0));
}

int executable_inspect(const char *name, struct executable *executable) {
    *executable = (struct executable){0};
    int error = search_path(name, executable->path);
    for (int i = 0; !error && i < MOST_INTERPRETERS && follow_script(executable->path); i++) {
        executable->is_script = true;
        error = check_runnable(executable->path);
    }
    if (!error) {
        inspect_elf(executable);
        inspect_privileges(executable);
    }
    return error;
}

const char *executable_obstacle(const struct executable *executable) {
    if (executable->is_static)
        return "is statically linked, so LD_PRELOAD cannot reach it";
    if (executable->is_foreign)
        return "is built for another architecture than gpuleak is";
    if (executable->gains_privileges && executable->is_set_id)
        return "is setuid or setgid, so the loader ignores LD_PRELOAD";
    if (executable->gains_privileges)
        return "has file capabilities, so the loader ignores LD_PRELOAD";
    return NULL;
}

bool elf_has_dynamic_symbol(const char *path, const char *symbol) {
    Elf *elf = elf_open(path);
    bool found = false;
    for (Elf_Scn *section = NULL; !found && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
            continue;
        Elf_Data *symbols = elf_getdata(section, NULL);
        GElf_Sym entry;
        for (int i = 0; !found && gelf_getsym(symbols, i, &entry); i++) {
            const char *name = elf_strptr(elf, header.sh_link, entry.st_name);
            found = name && strcmp(name, symbol) == 0;
        }
    }
    elf_end(elf);
    return found;
}

bool elf_has_debug_info(const char *path) {
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    symbols_stay_offline();
    Dwfl *session = dwfl_begin(&callbacks);
    Dwfl_Module *module = session ? dwfl_report_offline(session, path, path, -1) : NULL;
    Dwarf_Addr bias = 0;
    bool found = module && dwfl_module_getdwarf(module, &bias);
    dwfl_end(session);
    return found;
}
