/* The checks of `gpuleak doctor`. Each prints a line or more, with what to do about it. */
#pragma once

#include "shared/options.h"

#include <sys/types.h>

enum health {
    HEALTH_OK,
    HEALTH_NOTE,    /* a report will say less than it could */
    HEALTH_PROBLEM, /* there will be no report, or an empty one */
};

void doctor_say(enum health health, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Gives the options, as the environment sets them. */
void doctor_check_setup(struct options *options);
void doctor_check_drivers(void);
void doctor_check_program(const char *name, const struct options *options);
void doctor_check_process(pid_t pid);

/* "SIGUSR1", or "signal 35". Valid until the next call. */
const char *doctor_signal_name(int number);
