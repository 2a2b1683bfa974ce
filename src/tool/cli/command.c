#include "tool/cli/command.h"

#include "shared/options.h"
#include "tool/base/memory.h"
#include "tool/base/pattern.h"
#include "tool/base/stream.h"
#include "tool/base/suggest.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { HELP_COLUMN = 27, LONGEST_MESSAGE = 512 };

static const struct flag help_flag = {.name = "help", .letter = 'h', .help = "show this help"};

int usage_error(const struct command *command, const char *format, ...) {
    char message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    complain("%s", message);
    fprintf(stderr, "See `gpuleak %s%s--help`.\n", command ? command->name : "",
            command ? " " : "");
    return STATUS_TROUBLE;
}

int close_output(FILE *out, const char *name) {
    bool failed = ferror(out);
    if (fclose(out) == 0 && !failed)
        return 0;
    complain("cannot write %s: %s", name, strerror(errno));
    return STATUS_TROUBLE;
}

static char letter_of(const struct option_spec *spec) {
    return matches_any(spec->flag, PATTERNS("^output$", "^quiet$", "^verbose$")) ? *spec->flag : 0;
}

static void gather_flags(struct invocation *invocation) {
    const struct command *command = invocation->command;
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        invocation->flags[invocation->flag_count++] = *flag;
    for (const struct option_spec *spec = option_specs; command->has_option_flags && spec->variable;
         spec++)
        invocation->flags[invocation->flag_count++] = (struct flag){.name = spec->flag,
                                                                    .letter = letter_of(spec),
                                                                    .argument = spec->argument,
                                                                    .help = spec->help,
                                                                    .variable = spec->variable};
    invocation->flags[invocation->flag_count++] = help_flag;
}

static void print_help(const struct invocation *invocation) {
    const struct command *command = invocation->command;
    printf("Usage: gpuleak %s [flags] %s\n\n%s\n\nFlags:\n", command->name, command->operands,
           command->description);
    for (size_t i = 0; i < invocation->flag_count; i++) {
        const struct flag *flag = &invocation->flags[i];
        int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
        width += printf("--%s %s", flag->name, flag->argument ? flag->argument : "");
        printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", flag->help);
        if (flag->variable)
            printf("%*s[%s]\n", HELP_COLUMN, "", flag->variable);
    }
}

const char *flag_value(const struct invocation *invocation, const char *name) {
    for (size_t i = 0; i < invocation->flag_count; i++)
        if (strcmp(invocation->flags[i].name, name) == 0)
            return invocation->values[i];
    return NULL;
}

static int reject_flag(const struct invocation *invocation, const char *word) {
    char typed[LONGEST_MESSAGE / 4];
    snprintf(typed, sizeof typed, "%.*s", (int)strcspn(word, "="), word);
    struct suggestion suggestion = {.typed = typed + strspn(typed, "-")};
    for (size_t i = 0; i < invocation->flag_count; i++) {
        const struct flag *flag = &invocation->flags[i];
        /* As in --html, which is a flag of run, but a value of --format. */
        if (strcmp(flag->name, "format") == 0 && strlen(suggestion.typed) > 3 &&
            strstr(flag->help, suggestion.typed))
            return usage_error(invocation->command, "unknown flag %s; did you mean --format %s?",
                               typed, suggestion.typed);
        suggestion_consider(&suggestion, flag->name);
    }
    if (!suggestion.nearest)
        return usage_error(invocation->command, "unknown flag %s", typed);
    return usage_error(invocation->command, "unknown flag %s; did you mean --%s?", typed,
                       suggestion.nearest);
}

/* getopt_long gives this plus a flag's index for its long form, and 1 for an operand. */
enum { FIRST_FLAG = 256, OPERAND = 1 };

static void describe_flags(const struct invocation *invocation, struct option *options,
                           char *letters) {
    letters = stpcpy(letters, invocation->command->takes_program ? "+:" : "-:");
    for (size_t i = 0; i < invocation->flag_count; i++) {
        const struct flag *flag = &invocation->flags[i];
        int switch_takes = flag->variable ? optional_argument : no_argument;
        options[i] = (struct option){flag->name, flag->argument ? required_argument : switch_takes,
                                     NULL, FIRST_FLAG + (int)i};
        if (flag->letter)
            letters += sprintf(letters, "%c%s", flag->letter, flag->argument ? ":" : "");
    }
}

static int take_flag(struct invocation *invocation, const char *word, int found) {
    int code = found == ':' || found == '?' ? optopt : found;
    size_t i = 0;
    while (i < invocation->flag_count && code != FIRST_FLAG + (int)i &&
           (!code || code != invocation->flags[i].letter))
        i++;
    const struct flag *flag = &invocation->flags[i];
    /* An abbreviation is refused, because a later flag would break it. */
    if (i == invocation->flag_count ||
        (code >= FIRST_FLAG && strcspn(word + 2, "=") != strlen(flag->name)) ||
        (code < FIRST_FLAG && strlen(word) > 2))
        return reject_flag(invocation, word);
    if (found == '?')
        return usage_error(invocation->command, "--%s takes no value", flag->name);
    if (found == ':' || (optarg && !strchr(word, '=') && strncmp(optarg, "--", 2) == 0))
        return usage_error(invocation->command, "--%s needs a value: --%s %s", flag->name,
                           flag->name, flag->argument);
    static char *patterns;
    if (optarg && invocation->values[i] && flag->argument &&
        strcmp(flag->argument, "PATTERN") == 0) {
        char *earlier = patterns;
        optarg = patterns = memory_format("%s,%s", invocation->values[i], optarg);
        free(earlier);
    }
    invocation->values[i] = optarg ? optarg : "1";
    return 0;
}

/* The operands are gathered at the front of `words`, over what has been read. */
static int parse(struct invocation *invocation, int count, char **words) {
    struct option options[MAX_FLAGS + 1] = {0};
    char letters[2 * MAX_FLAGS + 3];
    describe_flags(invocation, options, letters);
    invocation->operands = words;
    const char *word = words[optind];
    for (int found; (found = getopt_long(count, words, letters, options, NULL)) != -1;
         word = words[optind]) {
        if (found == OPERAND)
            words[invocation->operand_count++] = optarg;
        else if (take_flag(invocation, word, found) != 0)
            return STATUS_TROUBLE;
    }
    while (optind < count)
        words[invocation->operand_count++] = words[optind++];
    words[invocation->operand_count] = NULL;
    return 0;
}

int command_main(const struct command *command, int count, char **words) {
    struct invocation invocation = {.command = command};
    gather_flags(&invocation);
    if (parse(&invocation, count, words) != 0)
        return STATUS_TROUBLE;
    if (flag_value(&invocation, help_flag.name)) {
        print_help(&invocation);
        return close_output(stdout, "the help");
    }
    if (invocation.operand_count < command->least_operands ||
        (command->most_operands != ANY_NUMBER && invocation.operand_count > command->most_operands))
        return usage_error(command, "usage: gpuleak %s [flags] %s", command->name,
                           command->operands);
    return command->perform(&invocation);
}
