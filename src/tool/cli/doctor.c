#include "tool/cli/doctor.h"

#include "tool/base/memory.h"
#include "tool/base/terminal.h"
#include "tool/cli/command.h"
#include "tool/probe/process.h"

#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

static size_t problems;

void doctor_say(enum health health, const char *format, ...) {
    static const struct {
        const char *word;
        int colour;
    } looks[] = {{"ok", 32}, {"note", 33}, {"problem", 31}};
    va_list arguments;
    va_start(arguments, format);
    char *text = memory_vformat(format, arguments);
    va_end(arguments);
    if (terminal_wants_colour(STDOUT_FILENO))
        printf("\033[%dm%-9s\033[m", looks[health].colour, looks[health].word);
    else
        printf("%-9s", looks[health].word);
    terminal_print(stdout, text);
    putchar('\n');
    fflush(stdout);
    free(text);
    problems += health == HEALTH_PROBLEM;
}

const char *doctor_signal_name(int number) {
    static char name[32];
    if (number == SIGUSR1 || number == SIGUSR2)
        return number == SIGUSR1 ? "SIGUSR1" : "SIGUSR2";
    snprintf(name, sizeof name, "signal %d", number);
    return name;
}

static int examine(const struct invocation *invocation) {
    struct options options;
    doctor_check_setup(&options);
    doctor_check_drivers();
    const char *subject = invocation->operands[0];
    pid_t pid = 0;
    if (subject && process_parse_id(subject, &pid))
        doctor_check_process(pid);
    else
        doctor_check_program(subject, &options);

    if (problems)
        printf("\n%zu problem%s found.\n", problems, problems == 1 ? "" : "s");
    else
        printf("\nNo problem found.%s\n",
               subject ? "" : " To check a program too: gpuleak doctor ./app");
    int status = close_output(stdout, "the findings");
    return status || !problems ? status : STATUS_FAULT_FOUND;
}

const struct command doctor_command = {
    .name = "doctor",
    .operands = "[PROGRAM | PID]",
    .summary = "explain an empty report",
    .description =
        "Checks the installation, the GPULEAK_ variables, the drivers and NVML. With a program,\n"
        "which is not run, it also checks that LD_PRELOAD reaches it and that it has debug info.\n"
        "With a PID it checks what the process has recorded, and who has its snapshot signal.\n"
        "The exit status is 1 if there is a problem.",
    .takes_program = true,
    .most_operands = ANY_NUMBER,
    .perform = examine,
};
