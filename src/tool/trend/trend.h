/* The verdict for a sampled figure. It is a pure function of the report, and accepts any figures,
 * however damaged. */
#pragma once

#include "tool/model/model.h"

/* The verdict and rate for one of the sampled figures. */
struct trend trend_of_gauge(struct report *report, enum gauge gauge);
