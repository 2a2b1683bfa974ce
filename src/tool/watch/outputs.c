#include "tool/watch/outputs.h"

#include "tool/base/clock.h"
#include "tool/base/memory.h"
#include "tool/base/terminal.h"
#include "tool/render/bulletins.h"
#include "tool/render/render.h"
#include "tool/watch/descriptors.h"
#include "tool/watch/path_pattern.h"
#include "tool/watch/report_file.h"
#include "tool/watch/run_start.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

/* How long the program is kept waiting. A stream's reader may be a person at a pager. */
#define FILE_PATIENCE (25 * SECOND)
#define STREAM_PATIENCE (3 * SECOND)
#define STREAM_PATIENCE_PER_BYTE (SECOND / 100000)

#define FIFO_PATIENCE SECOND

struct format {
    const char *variable;
    void (*render)(FILE *out, const struct report *report); /* NULL for the text */
};

static const struct format formats[OUTPUT_COUNT] = {
    [OUTPUT_JSON] = {"GPULEAK_JSON", render_json},
    [OUTPUT_HTML] = {"GPULEAK_HTML", render_html},
    [OUTPUT_FOLDED] = {"GPULEAK_FOLDED", render_folded},
    [OUTPUT_METRICS] = {"GPULEAK_METRICS", render_metrics},
    [OUTPUT_TEXT] = {"GPULEAK_OUTPUT", NULL},
};

struct output {
    const struct format *format;
    const char *pattern; /* NULL if it is not wanted */
    int stream;          /* one of the program's own descriptors, or -1 */
    struct report_file file;
};

struct outputs {
    struct program *program;
    struct output items[OUTPUT_COUNT];
    struct text_style style;
    char *stderr_path; /* the file that stands in for standard error, or NULL */
    unsigned keep;     /* of a series of files, beside the first; 0 for all */
    bool is_service;   /* it gets bulletins */
    struct bulletins bulletins;
};

static struct path_values values_of(const struct program *program, unsigned number) {
    const struct ledger_header *header = &program->first;
    return (struct path_values){
        .pid = header->pid, .rank = header->rank, .host = header->host, .number = number};
}

static char *path_of(const struct program *program, const struct output *output, unsigned number,
                     char **problem) {
    struct path_values values = values_of(program, number);
    char *path = path_expand(output->pattern, &values, problem);
    char *absolute = program_path(program, path);
    free(path);
    return absolute;
}

static void complain_once(struct output *output, const char *path, int error) {
    if (!output->file.memory->has_complained)
        complain("%s: cannot write %s: %s", output->format->variable, path,
                 error == ENXIO || error == ETIMEDOUT ? "nothing reads from it" : strerror(error));
    output->file.memory->has_complained = true;
}

/* A device or a FIFO, which is written to and not replaced. */
static bool is_special(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

/* At once, since the program and its reporter may be killed together. */
static void clear_earlier_reports(struct program *program, struct output *output) {
    char *first = path_of(program, output, 1, NULL);
    char *second = path_of(program, output, 2, NULL);
    char **later = path_series(first, second);
    for (char **path = later; *path; path++) {
        report_file_remove_earlier(&output->file, *path);
        free(*path);
    }
    if (program->first.has_nothing_to_report)
        report_file_remove_earlier(&output->file, first);
    else
        report_file_empty_earlier(&output->file, first);
    free(later);
    free(second);
    free(first);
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
    output->file.program_start_ns = (int64_t)program->first.started_ns;
    if (descriptor_is_file(STDERR_FILENO, path))
        output->stream = STDERR_FILENO;
    else if (!error && !is_special(path))
        report_file_claim(&output->file, path);
    if (!program->area->has_checked_options)
        clear_earlier_reports(program, output);
    free(problem);
    free(path);
}

struct outputs *outputs_open(struct program *program, const struct options *options) {
    struct outputs *outputs = memory_alloc(1, sizeof *outputs);
    outputs->program = program;
    outputs->keep = options->interval ? (unsigned)options->keep : 0;
    outputs->is_service = options->quiet;
    outputs->style = (struct text_style){.verbose = options->verbose, .peak = options->peak};
    for (size_t i = 0; i < OUTPUT_TEXT && !options->outputs[OUTPUT_TEXT]; i++)
        outputs->is_service |= options->outputs[i] != NULL;
    for (size_t i = 0; i < OUTPUT_COUNT; i++) {
        struct output *output = &outputs->items[i];
        *output = (struct output){
            .format = &formats[i],
            .pattern = options->outputs[i],
            .stream = -1,
            .file = {.memory = &program->area->outputs[i], .pid = program->first.pid, .claim = -1},
        };
        int number = output->pattern ? option_descriptor(output->pattern) : -1;
        if (number >= 0 && (output->stream = descriptor_borrow(
                                program, number, program->first.output_files[i])) < 0) {
            complain_once(output, output->pattern, errno);
            output->pattern = NULL;
        } else if (number < 0 && output->pattern) {
            open_file(program, output);
        }
    }
    return outputs;
}

/* To memory first, so that the report is written in one piece, and locks are held briefly. */
static struct text render(const struct format *format, const struct report *report,
                          struct text_style style) {
    struct text text = {0};
    FILE *out = memory_stream(&text.bytes, &text.size);
    if (format->render)
        format->render(out, report);
    else
        render_text(out, report, style);
    fclose(out);
    return text;
}

static int write_stream(struct outputs *outputs, const struct format *format, int descriptor,
                        const struct report *report, struct delivery delivery) {
    struct program *program = outputs->program;
    if (!format->render && delivery.is_silent)
        return 0;
    struct text_style style = outputs->style;
    style.colour = terminal_wants_colour(descriptor);
    struct text text = !format->render && delivery.is_routine && outputs->is_service
                           ? bulletins_for(&outputs->bulletins, report)
                           : render(format, report, style);
    program_may_wait(program, STREAM_PATIENCE + (int64_t)text.size * STREAM_PATIENCE_PER_BYTE);
    int error = text.size ? stream_write(descriptor, text, delivery.is_last) : 0;
    program_may_wait(program, FILE_PATIENCE);
    free(text.bytes);
    return error;
}

static int write_special(struct outputs *outputs, const struct format *format, const char *path,
                         const struct report *report, struct delivery delivery) {
    int64_t deadline = now_ns() + FIFO_PATIENCE;
    int descriptor = -1;
    while ((descriptor = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) < 0) {
        if (errno != ENXIO || now_ns() > deadline)
            return errno;
        sleep_ns(10 * MILLISECOND);
    }
    int error = write_stream(outputs, format, descriptor, report, delivery);
    close(descriptor);
    return error;
}

static int write_file(const struct outputs *outputs, struct output *output, const char *path,
                      const struct report *report, struct delivery delivery) {
    const struct program *program = outputs->program;
    char *first = path_of(program, output, 1, NULL);
    report_file_claim(&output->file, first);
    free(first);
    uint32_t variant = output->file.memory->variant;
    struct text text = render(output->format, report, outputs->style);
    int error = report_file_write(&output->file, path, text);
    free(text.bytes);
    if (!error && output->file.memory->variant != variant && !delivery.is_silent) {
        char *name = report_file_name(&output->file, path);
        complain("%s: another process has that name, so this one writes %s",
                 output->format->variable, name);
        free(name);
    }
    return error;
}

/* The first report stays, as the one to compare the others with. */
static void rotate(struct outputs *outputs, struct output *output, const char *newest,
                   unsigned number) {
    if (!outputs->keep || number <= outputs->keep + 1)
        return;
    char *oldest = path_of(outputs->program, output, number - outputs->keep, NULL);
    if (strcmp(oldest, newest) != 0)
        report_file_remove_older(&output->file, oldest);
    free(oldest);
}

static bool write_output(struct outputs *outputs, struct output *output,
                         const struct report *report, struct delivery delivery) {
    struct program *program = outputs->program;
    char *path = path_of(program, output, report->number, NULL);
    int error = 0;
    if (output->stream >= 0)
        error = write_stream(outputs, output->format, output->stream, report, delivery);
    else if (is_special(path))
        error = write_special(outputs, output->format, path, report, delivery);
    else if (!(error = write_file(outputs, output, path, report, delivery)))
        rotate(outputs, output, path, report->number);
    if (error)
        complain_once(output, output->stream >= 0 ? output->pattern : path, error);
    free(path);
    return !error;
}

/* Where the program started, as a JVM does with its crash log. Only its owner may read it. */
static void send_stderr_to_a_file(struct outputs *outputs) {
    const struct program *program = outputs->program;
    const char *folders[] = {program->directory, getenv("TMPDIR"), "/tmp"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders && !outputs->stderr_path; i++) {
        if (!folders[i] || folders[i][0] != '/' || !folders[i][1])
            continue;
        char *path = memory_format("%s/gpuleak-%d-XXXXXX.txt", folders[i], program->first.pid);
        int file = mkostemps(path, (int)strlen(".txt"), O_APPEND | O_CLOEXEC);
        if (file >= 0 && dup2(file, STDERR_FILENO) >= 0) {
            outputs->stderr_path = memory_copy(path);
            syslog(LOG_NOTICE, "process %d has no standard error, so its report is in %s",
                   program->first.pid, path);
        }
        close(file);
        free(path);
    }
}

/* `is_only_copy` if the report has gone nowhere else. */
static bool write_stderr(struct outputs *outputs, const struct report *report,
                         struct delivery delivery, bool is_only_copy) {
    struct program *program = outputs->program;
    const struct format *text = &formats[OUTPUT_TEXT];
    int error = program->control->lacks_stderr && !outputs->stderr_path
                    ? EIO
                    : write_stream(outputs, text, STDERR_FILENO, report, delivery);
    /* A terminal that has hung up gives the same error. */
    if (error != EIO || !is_only_copy || delivery.is_silent)
        return !error || delivery.is_silent;
    send_stderr_to_a_file(outputs);
    return outputs->stderr_path && !write_stream(outputs, text, STDERR_FILENO, report, delivery);
}

const char *outputs_stderr_path(const struct outputs *outputs) {
    return outputs->stderr_path ? outputs->stderr_path : "";
}

bool outputs_write(struct outputs *outputs, const struct report *report, struct delivery delivery) {
    bool written[OUTPUT_COUNT];
    bool any = false;
    program_may_wait(outputs->program, FILE_PATIENCE);
    for (size_t i = 0; i < OUTPUT_COUNT; i++) {
        struct output *output = &outputs->items[i];
        written[i] = output->pattern && write_output(outputs, output, report, delivery);
        any |= written[i];
    }
    if (!written[OUTPUT_TEXT])
        any |= write_stderr(outputs, report, delivery, !any);
    return any;
}

void outputs_close(struct outputs *outputs) {
    for (size_t i = 0; i < OUTPUT_COUNT; i++)
        report_file_release(&outputs->items[i].file);
    bulletins_free(&outputs->bulletins);
    free(outputs->stderr_path);
    free(outputs);
}
