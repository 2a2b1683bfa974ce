/* `gpuleak watch search PID`: the reporter's child, which searches a program of C or C++ for
 * holders.
 *
 * It inherits the two descriptors of shared/native_search.h, and a socket. From that it reads the
 * address of each question, and to it it writes the answer's size_t and its bytes. PID is the
 * program's, or 0 if /proc does not show it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SEARCHER_ARGUMENT "search"

enum { SEARCHER_CHANNEL_FD = 3 };

int searcher_main(int pid);

bool channel_send(int channel, const void *bytes, size_t size);
bool channel_receive(int channel, void *bytes, size_t size);
