#include "tool/cli/library_path.h"

#include "tool/base/memory.h"
#include "tool/base/stream.h"
#include "tool/cli/install_paths.h"
#include "tool/probe/executable.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#define SPECIAL_TO_LOADER " :$"

static char *folder_of(const char *path) {
    return memory_format("%.*s", (int)(basename(path) - path - 1), path);
}

char *library_find(void) {
    static const char *const folders[] = {".", LIBDIR_FROM_BINDIR, "../lib", "../lib64",
                                          "../libexec"};
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        self = realpath((const char *)getauxval(AT_EXECFN), NULL);
    if (!self)
        return NULL;
    char *own_folder = folder_of(self);
    char *library = NULL;
    for (size_t i = 0; i < sizeof folders / sizeof *folders && !library; i++) {
        bool is_absolute = folders[i][0] == '/';
        char *path =
            memory_format("%s/%s/" LIBRARY_NAME, is_absolute ? "" : own_folder, folders[i]);
        library = realpath(path, NULL);
        free(path);
    }
    free(own_folder);
    free(self);
    return library;
}

/* Whoever could write there could choose the code that we preload. */
static bool make_private_folder(const char *path) {
    struct stat status;
    mkdir(path, 0700);
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static uint64_t hash_of(const char *text) {
    uint64_t hash = 5381;
    for (; *text; text++)
        hash = hash * 33 + (unsigned char)*text;
    return hash;
}

/* The link is to the library's folder, so that the library finds the reporter as it always does. */
static char *name_through_link(const char *base, const char *library) {
    char *folder = folder_of(library);
    char *links = memory_format("%s/gpuleak-%u", base, geteuid());
    char *link = memory_format("%s/library-%jx", links, (uintmax_t)hash_of(folder));
    char *name = memory_format("%s/%s", link, basename(library));
    char *reached = NULL;
    if (make_private_folder(links) && (symlink(folder, link) == 0 || access(link, F_OK) == 0))
        reached = realpath(name, NULL);
    if (!reached || strcmp(reached, library) != 0) {
        free(name);
        name = NULL;
    }
    free(reached);
    free(link);
    free(links);
    free(folder);
    return name;
}

char *library_preload_name(const char *library) {
    if (!strpbrk(library, SPECIAL_TO_LOADER))
        return memory_copy(library);
    const char *bases[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};
    char *name = NULL;
    for (size_t i = 0; i < sizeof bases / sizeof *bases && !name; i++)
        if (bases[i] && bases[i][0] == '/' && !strpbrk(bases[i], SPECIAL_TO_LOADER))
            name = name_through_link(bases[i], library);
    return name;
}

char *library_to_preload(void) {
    char *library = library_find();
    /* The loader would only warn, and a check of the program would then see nothing, and pass. */
    bool is_whole = library && elf_has_dynamic_symbol(library, "dlsym");
    char *name = is_whole ? library_preload_name(library) : NULL;
    if (!library)
        complain("cannot find " LIBRARY_NAME " beside this program, or under its prefix");
    else if (!is_whole)
        complain("%s is damaged, or cannot be read: install gpuleak again", library);
    else if (!name)
        complain("LD_PRELOAD cannot hold the path %s, and there is no temporary folder for a link",
                 library);
    free(library);
    return name;
}
