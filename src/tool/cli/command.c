/* Not getopt_long: it accepts abbreviations, which a later flag would break. */
#include "tool/cli/command.h"

#include "shared/options.h"
#include "tool/base/stream.h"
#include "tool/base/suggest.h"

#include <errno.h>
#include <stdarg.h>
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
    return strcmp(spec->flag, "output") == 0 || strcmp(spec->flag, "quiet") == 0 ? *spec->flag : 0;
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

static bool word_names_flag(const char *word, size_t length, const struct flag *flag) {
    if (word[1] != '-')
        return length == 2 && word[1] == flag->letter;
    return length == 2 + strlen(flag->name) && strncmp(word + 2, flag->name, length - 2) == 0;
}

static int reject_flag(const struct invocation *invocation, const char *word, size_t length) {
    char typed[LONGEST_MESSAGE / 4];
    snprintf(typed, sizeof typed, "%.*s", (int)length, word);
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

/* Takes the flag at `**words`, and moves on to its value if that is the next word. */
static int take_flag(struct invocation *invocation, char ***words) {
    const char *word = **words;
    size_t length = strcspn(word, "=");
    size_t i = 0;
    while (i < invocation->flag_count && !word_names_flag(word, length, &invocation->flags[i]))
        i++;
    if (i == invocation->flag_count)
        return reject_flag(invocation, word, length);

    const struct flag *flag = &invocation->flags[i];
    const char *next = (*words)[1];
    if (word[length] && !flag->argument && !flag->variable)
        return usage_error(invocation->command, "--%s takes no value", flag->name);
    if (word[length])
        invocation->values[i] = word + length + 1;
    else if (!flag->argument)
        invocation->values[i] = "1";
    else if (next && strncmp(next, "--", 2) != 0)
        invocation->values[i] = *++*words;
    else
        return usage_error(invocation->command, "--%s needs a value: --%s %s", flag->name,
                           flag->name, flag->argument);
    return 0;
}

static int parse(struct invocation *invocation, char **words) {
    bool flags_ended = false;
    invocation->operands = words;
    for (; *words; words++) {
        if (flags_ended || (*words)[0] != '-' || !(*words)[1]) {
            invocation->operands[invocation->operand_count++] = *words;
            flags_ended |= invocation->command->takes_program;
        } else if (strcmp(*words, "--") == 0) {
            flags_ended = true;
        } else if (take_flag(invocation, &words) != 0) {
            return STATUS_TROUBLE;
        }
    }
    invocation->operands[invocation->operand_count] = NULL;
    return 0;
}

int command_main(const struct command *command, char **words) {
    struct invocation invocation = {.command = command};
    gather_flags(&invocation);
    if (parse(&invocation, words) != 0)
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
