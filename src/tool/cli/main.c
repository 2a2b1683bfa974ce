/* The gpuleak program: the user's command, and as `gpuleak watch` the recorder's reporter. */
#include "tool/base/memory.h"
#include "tool/base/suggest.h"
#include "tool/cli/command.h"
#include "tool/cli/library_path.h"
#include "tool/watch/watch.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct command *const commands[] = {
    &run_command,  &snapshot_command, &top_command,    &report_command,
    &diff_command, &suppress_command, &doctor_command, NULL,
};

static void print_overview(FILE *out) {
    fputs("Usage: gpuleak COMMAND [flags] ...\n\n"
          "Finds leaks of memory and other objects in CUDA and OpenCL programs.\n\nCommands:\n",
          out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-10s%s\n", (*command)->name, (*command)->summary);
    fputs("\nStart with `gpuleak run -- ./app`, or with `LD_PRELOAD=$(gpuleak --library) ./app`.\n"
          "`gpuleak COMMAND --help` lists a command's flags, and `gpuleak --version` gives the\n"
          "version.\n",
          out);
}

static int dispatch(int count, char **words) {
    const char *name = words[0];
    struct suggestion suggestion = {.typed = name};
    for (const struct command *const *command = commands; *command; command++) {
        if (strcmp(name, (*command)->name) == 0)
            return command_main(*command, count, words);
        suggestion_consider(&suggestion, (*command)->name);
    }
    suggestion_consider(&suggestion, "--help");
    suggestion_consider(&suggestion, "--version");
    suggestion_consider(&suggestion, "--library");
    if (strchr(name, '/') || (!suggestion.nearest && access(name, X_OK) == 0))
        return usage_error(NULL, "unknown command %s; did you mean `gpuleak run -- %s`?", name,
                           name);
    if (suggestion.nearest)
        return usage_error(NULL, "unknown command %s; did you mean %s?", name, suggestion.nearest);
    return usage_error(NULL, *name == '-' ? "%s needs a command before it" : "unknown command %s",
                       name);
}

static int print_library(void) {
    char *name = library_to_preload();
    if (!name)
        return STATUS_TROUBLE;
    puts(name);
    free(name);
    return close_output(stdout, "the library's path");
}

/* Jansson would report a lack of memory as bad JSON or bad UTF-8. */
static void *allocate_json(size_t size) {
    return memory_resize(NULL, size);
}

int main(int argc, char **argv) {
    json_set_alloc_funcs(allocate_json, free);
    if (argc < 2) {
        print_overview(stderr);
        return STATUS_TROUBLE;
    }
    const char *name = argv[1];
    if (strcmp(name, "watch") == 0)
        return watch_main(argc - 1, argv + 1);
    if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0) {
        puts("gpuleak " GPULEAK_VERSION);
        return close_output(stdout, "the version");
    }
    if (strcmp(name, "--library") == 0)
        return print_library();
    if (strcmp(name, "--help") != 0 && strcmp(name, "-h") != 0 && strcmp(name, "help") != 0)
        return dispatch(argc - 1, argv + 1);
    if (argc > 2)
        return dispatch(2, (char *[]){argv[2], "--help", NULL});
    print_overview(stdout);
    return close_output(stdout, "the help");
}
