/* Notices GPU work that goes round the wrappers, so that no report calls such a process clean. */
#pragma once

/* The program has called this API through a wrapper. */
enum gpu_api { API_OPENCL, API_CUDA, API_COUNT };
void blind_saw(enum gpu_api api);

/* Says what could not be seen: now, or when the recorder starts, which it then does at exit. */
void blind_spot(const char *format, ...) __attribute__((format(printf, 1, 2)));

void blind_check_at_start(void);
void blind_check_at_exit(void);

/* `handle` is from dlopen. */
void blind_check_plugin(void *handle);
void blind_check_before_close(void *handle);
