/* File descriptors that keep GPU memory alive, as one that the driver has exported does. Until
 * there is one, the last three functions cost a load. They leave errno alone. */
#pragma once

#include "preload/record/recorder.h"

/* For inside a call that is being recorded. The descriptor holds `parent` until it is closed. */
void descriptor_was_exported(struct call *call, int descriptor, struct key parent);

void descriptor_is_closing(int descriptor);

/* For after dup and its kin. Returns `to`, which is negative if the call failed. */
int descriptor_was_copied(int from, int to);

/* Ends those that were closed in a way that we do not see, such as close_range. */
void descriptors_check_at_exit(void);
