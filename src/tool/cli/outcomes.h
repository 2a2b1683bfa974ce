/* The folder in which `gpuleak run` collects an outcome from each descendant that uses a GPU. */
#pragma once

#include "shared/options.h"

/* Makes the folder and names it in the environment. Returns NULL, with errno, if it cannot. */
struct outcomes *outcomes_open(const struct options *options);

/* For when the program has ended. Waits for the reports of the descendants that have ended too, and
 * if `await_stragglers` gives the others a few seconds to end. Every signal must be blocked. */
void outcomes_await(struct outcomes *outcomes, bool await_stragglers);

/* Says where the reports are that could not be printed. */
void outcomes_name_files(struct outcomes *outcomes);

/* Returns whether every process passed, and says why any did not. A run that was refused a GPU, and
 * made no object, fails. */
bool outcomes_judge(struct outcomes *outcomes);

/* Removes the folder. Each of these functions takes NULL as an empty one. */
void outcomes_close(struct outcomes *outcomes);
