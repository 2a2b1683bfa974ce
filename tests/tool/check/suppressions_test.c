/* Seeded tests: patterns against fnmatch, and the parser against files of shuffled syntax. */
#include "tool/base/pattern.h"
#include "tool/check/suppressions.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static size_t random_below(size_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(state >> 33) % limit;
}

static void random_word(char *word, size_t longest, const char *letters) {
    size_t length = random_below(longest + 1);
    for (size_t i = 0; i < length; i++)
        word[i] = letters[random_below(strlen(letters))];
    word[length] = '\0';
}

static bool patterns_agree_with_fnmatch(void) {
    for (int round = 0; round < 200000; round++) {
        char core[8];
        char text[10];
        char pattern[12];
        char glob[12];
        random_word(core, sizeof core - 1, "ab*");
        random_word(text, sizeof text - 1, "ab");
        bool at_start = random_below(2);
        bool at_end = random_below(2);
        snprintf(pattern, sizeof pattern, "%s%s%s", at_start ? "^" : "", core, at_end ? "$" : "");
        snprintf(glob, sizeof glob, "%s%s%s", at_start ? "" : "*", core, at_end ? "" : "*");
        if (*core && pattern_matches(pattern, text) != (*text && fnmatch(glob, text, 0) == 0)) {
            printf("%s against %s\n", pattern, text);
            return false;
        }
    }
    return true;
}

static void write_shuffled_syntax(FILE *file) {
    static const char *const pieces[] = {"leak:",
                                         "site",
                                         "site:",
                                         ":",
                                         " ",
                                         " <- ",
                                         "<-",
                                         "\n",
                                         "\n",
                                         "\r\n",
                                         " #",
                                         "^",
                                         "$",
                                         "*",
                                         " kind=buffer",
                                         " size=",
                                         " lines=",
                                         "1",
                                         ",",
                                         "main",
                                         "\xc2",
                                         "\xff\xfe",
                                         "\xef\xbb\xbf",
                                         "99999999999999999999"};
    for (size_t count = random_below(24); count; count--) {
        if (random_below(64))
            fputs(pieces[random_below(COUNT_OF(pieces))], file);
        else
            fputc((int)random_below(256), file);
    }
}

/* Returns whether every problem names the file. */
static bool load_and_apply(const char *path, size_t *hits) {
    struct frame frame = {.function = "main", .file = "main.c", .module = "", .line = 1};
    struct report *report = report_new();
    struct site *site = report_add_site(report);
    site->live.count = 1;
    site->stack = (struct stack){.frames = &frame, .count = 1};

    struct suppressions *suppressions = suppressions_load(path);
    suppressions_apply(suppressions, report);
    *hits += site->judged.suppressed;
    bool is_sound = true;
    for (size_t i = 0; i < suppressions_problems(suppressions).count; i++)
        is_sound &= strstr(suppressions_problems(suppressions).items[i], path) != NULL;
    suppressions_free(suppressions);
    report_free(report);
    return is_sound;
}

static bool any_file_can_be_loaded(void) {
    char path[] = "fuzz-XXXXXX";
    close(mkstemp(path));
    size_t hits = 0;
    bool is_sound = true;
    for (int round = 0; round < 3000 && is_sound; round++) {
        unlink(path);
        FILE *file = fopen(path, "we");
        if (!file)
            return false;
        write_shuffled_syntax(file);
        is_sound = fclose(file) == 0 && load_and_apply(path, &hits);
    }
    unlink(path);
    return is_sound && hits > 0;
}

int main(void) {
    return !(patterns_agree_with_fnmatch() && any_file_can_be_loaded());
}
