/* A cuFFT plan is a small number, which leads to none of its memory. So a container of plans is
 * known for the holder of a pile that cuFFT made only by having about as many. */
#pragma once

#include "tool/holders/walk.h"

/* Adds hits, which say no more than untyped ones do. */
void plans_match(struct walk *walk);

/* Whether a variable or a member of this type is a container of plans. A template's arguments lose
 * their typedefs in DWARF, so this reads the line of its declaration. */
bool plans_are_in(const struct type *type, Dwarf_Die *declaration);

/* Of a TYPE_PLANS. */
uint32_t plans_count(struct walk *walk, struct type *type, uint64_t address);
