/* Stacks that are hard to get from a real interpreter on demand. A native frame is written
 * MODULE:FUNCTION. An interpreted one is a name, with ! after an entry; Java's have a capital. */
#include "tool/load/interleave.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define LOOP "python3:_PyEval_EvalFrameDefault "

enum { MAX_FRAMES = 32 };

static const struct example {
    const char *what, *native, *script, *expected;
    bool is_cut;
} examples[] = {
    {"no interpreted frames", "cl:a " LOOP "libc.so.6:start", "",
     "a _PyEval_EvalFrameDefault start", false},
    {"a call back into Python", "cl:a " LOOP LOOP "ext:b " LOOP "libc.so.6:start python3:_start",
     "f g! h! i j!", "a f g h b i j", false},
    {"the interpreter between two extensions", "cl:a python3:PyObject_Call ext:b " LOOP, "f!",
     "a b f", false},
    {"an unnamed cold part of the loop", "cl:a python3: ext:b " LOOP, "f! g!", "a f b g", false},
    {"no names at all", "cl:a libpython3.9.so: libpython3.9.so: app:main", "f! g! h!",
     "a f g h main", false},
    {"cut before the interpreter", "cl:a cl:b", "f! g!", "a b f g", true},
    {"cut between two calls", "cl:a " LOOP "ext:b python3:", "f! g!", "a f b g", true},
    {"interpreted frames cut first", "cl:a " LOOP "ext:b " LOOP, "f g", "a f g b", false},
    {"a library with Python in its name", "libtorch_python.so:a " LOOP, "f!", "a f", false},
    {"inside a program without debug info",
     "app:a app:_PyObject_MakeTpCall app:_PyEval_EvalFrameDefault app:run_mod app:PyRun_File "
     "app:main",
     "f!", "a f main", false},
    {"Java, unwound up to its own code", "cl:a jni:b :", "F G! H I!", "a b F G H I", true},
    {"Java, unwound right through", "jni:a : : libjvm.so:call jni:b : libjvm.so:call libjli.so:m",
     "F G! H I!", "a F G b H I", false},
    {"Java under Python", "jni:a :", "F! f!", "a F f", true},
    {"Python under Java", "cl:a " LOOP "jni:b :", "f! F!", "a f b F", true},
};

static struct stack parse_native(char *text, struct frame *frames) {
    size_t count = 0;
    for (char *word = strtok(text, " "); word; word = strtok(NULL, " ")) {
        char *colon = strchr(word, ':');
        *colon = '\0';
        frames[count++] = (struct frame){.module = word, .function = colon + 1, .file = ""};
    }
    return (struct stack){.frames = frames, .count = count};
}

static struct script_stack parse_script(char *text, struct script_frame *frames) {
    size_t count = 0;
    for (char *word = strtok(text, " "); word; word = strtok(NULL, " ")) {
        enum language language = isupper((unsigned char)*word) ? LANGUAGE_JAVA : LANGUAGE_PYTHON;
        frames[count++] = (struct script_frame){
            .frame = {.function = word, .file = "", .module = "", .language = language},
            .is_entry = word[1] == '!',
        };
        word[1] = '\0';
    }
    return (struct script_stack){.frames = frames, .count = count};
}

static bool holds(struct report *report, const struct example *example) {
    struct frame native_frames[MAX_FRAMES];
    struct script_frame script_frames[MAX_FRAMES];
    struct stack native =
        parse_native((char *)report_format(report, "%s", example->native), native_frames);
    native.truncated = example->is_cut;
    struct script_stack script =
        parse_script((char *)report_format(report, "%s", example->script), script_frames);

    struct stack stack = interleave(report, native, script);
    const char *found = "";
    for (size_t i = 0; i < stack.count; i++)
        found = report_format(report, "%s%s%s", found, i ? " " : "", stack.frames[i].function);
    bool is_right = strcmp(found, example->expected) == 0;
    if (!is_right)
        printf("%s: got \"%s\", expected \"%s\"\n", example->what, found, example->expected);
    return is_right;
}

int main(void) {
    struct report *report = report_new();
    int failures = 0;
    for (size_t i = 0; i < sizeof examples / sizeof *examples; i++)
        failures += !holds(report, &examples[i]);
    report_free(report);
    return failures != 0;
}
