/* A program that runs in simulated time. Its events go through the recorder's bucketing and the
 * reader's conversion, so the analysis gets what it would get from a real run. */
#pragma once

#include "tool/model/model.h"

struct simulation;

/* The seed also draws the program's habits: how long it takes to start, how much CPU time it uses,
 * whether its loop allocates at another site, and how the run ends. */
struct simulation *simulation_start(uint64_t seed);

/* Ends the run, and frees the simulation. The site under test is the report's first. */
struct report *simulation_finish(struct simulation *simulation);

/* Seeded draws, with both limits included. */
double draw(struct simulation *simulation, double low, double high);
bool draw_chance(struct simulation *simulation, double probability);
long draw_count(struct simulation *simulation, long low, long high); /* even on a log scale */

/* Plans a loop of between `low` and `high` steps, which lasts between 20 ms and 20 days. */
long plan_steps(struct simulation *simulation, long low, long high);

/* Time passes: one step of the loop, seconds at full load, or seconds of waiting. */
void step(struct simulation *simulation);
void compute(struct simulation *simulation, double seconds);
void idle(struct simulation *simulation, double seconds);
double step_seconds(const struct simulation *simulation);

/* Events at the site under test. */
void create(struct simulation *simulation, uint64_t bytes);
void release_newest(struct simulation *simulation);
void release_oldest(struct simulation *simulation);
void release_all(struct simulation *simulation);
long live(const struct simulation *simulation);

/* Spreads later creations over this many stacks, whose histories are merged in the end. */
void spread_over(struct simulation *simulation, long stacks);

/* A creation and a release at another site. */
void use_other_site(struct simulation *simulation);

void end_by_exit(struct simulation *simulation);
