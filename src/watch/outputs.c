#include "watch/outputs.h"

#include "render/render.h"
#include "render/terminal.h"
#include "symbols/memory.h"
#include "watch/clock.h"
#include "watch/path_pattern.h"
#include "watch/report_file.h"
#include "watch/run_start.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RENDER_PATIENCE (30 * SECOND)
#define WRITE_PATIENCE (2 * SECOND)
#define FIFO_PATIENCE SECOND

/* The same on every architecture, and newer than the oldest headers that we build with. */
enum { PIDFD_OPEN_CALL = 434, PIDFD_GETFD_CALL = 438 };

struct format {
    const char *variable;
    size_t option;
    void (*render)(FILE *out, const struct report *report); /* NULL for the text */
};

/* The text comes last: whoever has seen it can count on the files. */
static const struct format formats[] = {
    {"GPULEAK_JSON", offsetof(struct options, json), render_json},
    {"GPULEAK_HTML", offsetof(struct options, html), render_html},
    {"GPULEAK_FOLDED", offsetof(struct options, folded), render_folded},
    {"GPULEAK_METRICS", offsetof(struct options, metrics), render_metrics},
    {"GPULEAK_OUTPUT", offsetof(struct options, output), NULL},
};
enum { FORMAT_COUNT = sizeof formats / sizeof *formats, TEXT_FORMAT = FORMAT_COUNT - 1 };
_Static_assert((int)FORMAT_COUNT <= (int)AREA_OUTPUTS, "each output needs a place in the area");

struct output {
    const struct format *format;
    const char *pattern; /* NULL if it is not wanted */
    int stream;          /* one of the program's own descriptors, or -1 */
    struct report_file file;
};

struct outputs {
    struct program *program;
    struct output items[FORMAT_COUNT];
};

static char *path_of(const struct program *program, const struct output *output, unsigned number,
                     char **problem) {
    const struct ledger_header *header = &program->first;
    struct path_values values = {
        .pid = header->pid, .rank = header->rank, .host = header->host, .number = number};
    char *path = path_expand(output->pattern, &values, problem);
    if (*path == '/' || !*program->directory)
        return path;
    char *absolute = memory_format("%s/%s", program->directory, path);
    free(path);
    return absolute;
}

static void complain_once(struct output *output, const char *path, int error) {
    if (!output->file.memory->has_complained)
        complain("%s: cannot write %s: %s", output->format->variable, path,
                 error == ENXIO || error == ETIMEDOUT ? "nothing reads from it" : strerror(error));
    output->file.memory->has_complained = true;
}

/* The descriptor that a path such as /dev/stdout stands for, or -1. */
static int descriptor_named(const char *path) {
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    if (strcmp(path, "/dev/stdout") == 0 || strcmp(path, "-") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        size_t length = strlen(folders[i]);
        if (strncmp(path, folders[i], length) == 0)
            return (int)(strtol(path + length, NULL, 10) & INT32_MAX);
    }
    return -1;
}

static bool is_same_file(const char *path, int descriptor) {
    struct stat named;
    struct stat opened;
    return stat(path, &named) == 0 && fstat(descriptor, &opened) == 0 &&
           named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

/* The program's own open file is best, since a file that is opened again has an offset of its own,
 * and a socket cannot be opened at all. */
static int borrow_descriptor(const struct program *program, int number) {
    if (number == STDERR_FILENO || (number == STDOUT_FILENO && !is_same_file("/dev/null", number)))
        return number;
    int process = (int)syscall(PIDFD_OPEN_CALL, program->first.pid, 0);
    int descriptor = process < 0 ? -1 : (int)syscall(PIDFD_GETFD_CALL, process, number, 0);
    if (process >= 0)
        close(process);
    if (descriptor >= 0 || !program->has_proc)
        return descriptor;
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", program->first.pid, number);
    return open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

/* A device or a FIFO, which is written to and not replaced. */
static bool is_special(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

static void open_file(struct program *program, struct output *output) {
    char *problem = NULL;
    char *path = path_of(program, output, 1, &problem);
    if (problem && !program->area->has_checked_options)
        complain("%s=%s: %s", output->format->variable, output->pattern, problem);
    int error = report_file_check(path);
    if (error)
        complain_once(output, path, error);
    output->file.run_start_ns = run_start_ns(program, output->format->variable);
    if (is_same_file(path, STDERR_FILENO))
        output->stream = STDERR_FILENO;
    else if (!error && !is_special(path))
        report_file_claim(&output->file, path);
    free(problem);
    free(path);
}

struct outputs *outputs_open(struct program *program, const struct options *options) {
    struct outputs *outputs = memory_alloc(1, sizeof *outputs);
    outputs->program = program;
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        struct output *output = &outputs->items[i];
        *output = (struct output){
            .format = &formats[i],
            .pattern = *(const char *const *)((const char *)options + formats[i].option),
            .stream = -1,
            .file = {.memory = &program->area->outputs[i], .pid = program->first.pid, .claim = -1},
        };
        int number = output->pattern ? descriptor_named(output->pattern) : -1;
        if (number >= 0 && (output->stream = borrow_descriptor(program, number)) < 0) {
            complain_once(output, output->pattern, errno);
            output->pattern = NULL;
        } else if (number < 0 && output->pattern) {
            open_file(program, output);
        }
    }
    return outputs;
}

/* To memory first, so that the report is written in one piece, and locks are held briefly. */
static struct text render(struct program *program, const struct format *format,
                          const struct report *report, bool colour) {
    struct text text = {0};
    program_may_wait(program, RENDER_PATIENCE);
    FILE *out = open_memstream(&text.bytes, &text.size);
    if (!out)
        memory_exhausted();
    if (format->render)
        format->render(out, report);
    else
        render_text(out, report, (struct text_style){.colour = colour});
    bool is_whole = !ferror(out);
    if (fclose(out) != 0 || !is_whole)
        memory_exhausted();
    program_may_wait(program, WRITE_PATIENCE);
    return text;
}

static int write_stream(struct program *program, const struct format *format, int descriptor,
                        const struct report *report, struct delivery delivery) {
    if (!format->render && delivery.is_unwelcome)
        return 0;
    struct text text = render(program, format, report, terminal_wants_colour(descriptor));
    int error = stream_write(descriptor, text, delivery.is_last);
    free(text.bytes);
    return error;
}

static int write_special(struct program *program, const struct format *format, const char *path,
                         const struct report *report, struct delivery delivery) {
    int64_t deadline = now_ns() + FIFO_PATIENCE;
    int descriptor = -1;
    while ((descriptor = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) < 0) {
        if (errno != ENXIO || now_ns() > deadline)
            return errno;
        sleep_ns(10 * MILLISECOND);
    }
    int error = write_stream(program, format, descriptor, report, delivery);
    close(descriptor);
    return error;
}

static int write_file(struct program *program, struct output *output, const char *path,
                      const struct report *report, struct delivery delivery) {
    char *first = path_of(program, output, 1, NULL);
    report_file_claim(&output->file, first);
    free(first);
    uint32_t variant = output->file.memory->variant;
    struct text text = render(program, output->format, report, false);
    int error = report_file_write(&output->file, path, text);
    free(text.bytes);
    if (!error && output->file.memory->variant != variant && !delivery.is_unwelcome) {
        char *name = report_file_name(&output->file, path);
        complain("%s: another process has that name, so this one writes %s",
                 output->format->variable, name);
        free(name);
    }
    return error;
}

static bool write_output(struct program *program, struct output *output,
                         const struct report *report, struct delivery delivery) {
    char *path = path_of(program, output, report->number, NULL);
    int error = 0;
    if (output->stream >= 0)
        error = write_stream(program, output->format, output->stream, report, delivery);
    else if (is_special(path))
        error = write_special(program, output->format, path, report, delivery);
    else
        error = write_file(program, output, path, report, delivery);
    if (error)
        complain_once(output, output->stream >= 0 ? output->pattern : path, error);
    free(path);
    return !error;
}

bool outputs_write(struct outputs *outputs, const struct report *report, struct delivery delivery) {
    bool written[FORMAT_COUNT];
    bool any = false;
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        struct output *output = &outputs->items[i];
        written[i] = output->pattern && write_output(outputs->program, output, report, delivery);
        any |= written[i];
    }
    if (!written[TEXT_FORMAT])
        any |=
            !write_stream(outputs->program, &formats[TEXT_FORMAT], STDERR_FILENO, report, delivery);
    return any;
}

void outputs_close(struct outputs *outputs) {
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        report_file_release(&outputs->items[i].file);
    free(outputs);
}
