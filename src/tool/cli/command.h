/* A subcommand: its flags, its help and its work. Each is defined in the file of its name. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum {
    STATUS_FAULT_FOUND = 1, /* by doctor, or by diff --check */
    STATUS_TROUBLE = 2,     /* bad usage, or a file that cannot be read or written */
    MAX_FLAGS = 32,
    ANY_NUMBER = -1,
};

struct flag {
    const char *name;     /* without its dashes */
    char letter;          /* or 0 */
    const char *argument; /* NULL for a switch */
    const char *help;
    const char *variable; /* the one that it sets, or NULL */
};

struct invocation;

struct command {
    const char *name;
    const char *operands; /* as the usage line shows them */
    const char *summary;
    const char *description;
    const struct flag *flags; /* ends with a row whose name is NULL; may be NULL */
    bool has_option_flags;    /* a flag for each of option_specs, too */
    bool takes_program;       /* flags end at the first operand */
    int least_operands, most_operands;
    int (*perform)(const struct invocation *invocation); /* returns the exit status */
};

extern const struct command run_command, snapshot_command, top_command, report_command,
    diff_command, suppress_command, doctor_command;

struct invocation {
    const struct command *command;
    struct flag flags[MAX_FLAGS];
    const char *values[MAX_FLAGS];
    size_t flag_count;
    char **operands; /* ends with NULL */
    int operand_count;
};

/* Parses the words, of which the first is the command's name, and performs it or prints its help.
 */
int command_main(const struct command *command, int count, char **words);

/* The value given to a flag: "1" for a switch, and NULL if it is absent. */
const char *flag_value(const struct invocation *invocation, const char *name);

/* Complains, points to the command's help, and returns STATUS_TROUBLE. */
int usage_error(const struct command *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Closes a stream that was written to. Returns 0, or complains and returns STATUS_TROUBLE. */
int close_output(FILE *out, const char *name);
