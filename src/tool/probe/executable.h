/* What can be told of a program, or a library, from its file. */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct executable {
    char path[PATH_MAX]; /* of the file that the kernel loads: for a script, its interpreter */
    bool is_script;
    bool is_elf;
    bool is_static;
    bool is_foreign;       /* built for another machine or word size than ours */
    bool is_set_id;        /* setuid or setgid, for some users at least */
    bool gains_privileges; /* when this user runs it */
};

/* Finds `name` as execvp does. Returns 0, or the errno with which running it would fail. */
int executable_inspect(const char *name, struct executable *executable);

/* Why LD_PRELOAD would not reach it, as words that follow its name; or NULL. */
const char *executable_obstacle(const struct executable *executable);

/* Whether the file imports or exports this symbol. */
bool elf_has_dynamic_symbol(const char *path, const char *symbol);

/* Whether there is DWARF in the file, or in a separate one on this machine. */
bool elf_has_debug_info(const char *path);
