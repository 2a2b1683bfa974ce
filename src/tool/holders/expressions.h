/* DWARF's expressions: where a variable, a base class or a saved register is. */
#pragma once

#include "shared/native_search.h"
#include "tool/holders/target.h"

#include <elfutils/libdw.h>

/* What an expression may ask for. What is not known is 0 or NULL. */
struct machine {
    struct target *target;
    const struct native_registers *registers;
    uint64_t cfa, frame_base, bias, thread_data;
    uint64_t object; /* starts on the stack */
    Dwarf_Attribute *attribute;
};

struct outcome {
    enum { OUTCOME_UNKNOWN, OUTCOME_ADDRESS, OUTCOME_VALUE } type;
    uint64_t number;
};

struct outcome expression_run(const struct machine *machine, const Dwarf_Op *ops, size_t count);

/* The same for an attribute, which may be a list that depends on `pc`. */
struct outcome expression_of(struct machine machine, Dwarf_Die *die, unsigned name, uint64_t pc);

/* The address of a variable, or of a copy that was put together from its pieces; or 0. A piece that
 * is unknown is zero in the copy, and clears `is_whole`. */
uint64_t expression_locate(struct machine machine, Dwarf_Die *variable, uint64_t pc, uint64_t size,
                           bool *is_whole);
