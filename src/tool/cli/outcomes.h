/* The folder in which `gpuleak run` collects an outcome from each descendant that uses a GPU. */
#pragma once

#include <stdbool.h>

/* Makes the folder and names it in the environment. Returns NULL, with errno, if it cannot. */
struct outcomes *outcomes_open(void);

/* For when the program has ended. Waits for the reports of the descendants that have ended too, and
 * if `await_stragglers` gives the others a few seconds to end. Every signal must be blocked. */
void outcomes_await(struct outcomes *outcomes, bool await_stragglers);

/* Returns whether every process passed, and says why any did not. */
bool outcomes_judge(struct outcomes *outcomes);

/* Removes the folder. Each of these functions takes NULL as an empty one. */
void outcomes_close(struct outcomes *outcomes);
