#include "preload/process/command.h"

#include "preload/base/compiler.h"
#include "preload/base/modules.h"

#include <string.h>

/* Each list has a space before and after each of its flags. */
static const struct interpreter {
    const char *name;         /* of its file, before any version */
    const char *naming_flags; /* the next word says what is run */
    const char *value_flags;  /* the next word is their value */
    const char *code_flags;   /* the code follows, and may hold anything */
    bool joins_letters;       /* -um is -u -m, and -mpip is -m pip */
} interpreters[] = {
    {"python", " -m ", " -W -X --check-hash-based-pycs ", " -c ", true},
    {"pypy", " -m ", " -W -X --jit ", " -c ", true},
    {"java", " -jar -m --module ",
     " -cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules "
     "--add-opens --add-exports --add-reads --patch-module --limit-modules --source "
     "--enable-native-access ",
     "", false},
    {"julia", "", " -t -p -J -L -C -H ", " -e -E --eval --print ", false},
    {"node", "", " -r --require ", " -e -p --eval --print ", false},
};

static const struct interpreter *interpreter_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(interpreters); i++) {
        size_t length = strlen(interpreters[i].name);
        if (strncmp(name, interpreters[i].name, length) == 0 && strchr("0123456789", name[length]))
            return &interpreters[i];
    }
    return NULL;
}

static bool is_among(const char *flag, const char *list) {
    size_t length = strlen(flag);
    for (const char *at = list; (at = strchr(at, ' ')); at++)
        if (strncmp(at + 1, flag, length) == 0 && at[length + 1] == ' ')
            return true;
    return false;
}

static bool takes_a_word(const struct interpreter *interpreter, const char *flag) {
    return is_among(flag, interpreter->naming_flags) || is_among(flag, interpreter->value_flags) ||
           is_among(flag, interpreter->code_flags);
}

static char *keep(char *end, const char *word) {
    return stpcpy(end, word) + 1;
}

static const char *after(const char *word) {
    return word + strlen(word) + 1;
}

/* In a run of letters such as -uBm, the first that takes a word; or NULL. */
static const char *letter_with_value(const struct interpreter *interpreter, const char *word) {
    for (const char *at = word + 1; interpreter->joins_letters && *at && *at != '-'; at++)
        if (takes_a_word(interpreter, (char[]){'-', *at, '\0'}))
            return at;
    return NULL;
}

static char *keep_script(const struct interpreter *interpreter, const char *word, const char *last,
                         char *end) {
    for (; word < last && (*word == '@' || (*word == '-' && word[1])); word = after(word)) {
        const char *at = letter_with_value(interpreter, word);
        const char letter[] = {'-', at ? *at : '\0', '\0'};
        const char *flag = at ? letter : word;
        const char *joined_value = at ? at + 1 : "";
        if (is_among(flag, interpreter->code_flags))
            return keep(end, flag);
        const char *name = *joined_value ? joined_value : after(word);
        if (is_among(flag, interpreter->naming_flags))
            return name < last ? keep(keep(end, flag), name) : end;
        if (is_among(flag, interpreter->value_flags) && !*joined_value)
            word = after(word);
        if (word >= last)
            return end;
    }
    return word < last ? keep(end, word) : end;
}

size_t command_without_arguments(const char *words, size_t size, char *kept) {
    const struct interpreter *interpreter = interpreter_named(module_name(words));
    char *end = keep(kept, words);
    if (interpreter)
        end = keep_script(interpreter, after(words), words + size, end);
    return (size_t)(end - kept);
}
