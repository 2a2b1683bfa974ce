#include "tool/holders/expressions.h"

#include <dwarf.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_OPERANDS = 16, LARGEST_COPY = 1024 };

struct operands {
    uint64_t items[MOST_OPERANDS];
    size_t count;
    bool has_failed, is_value;
};

static void push(struct operands *stack, uint64_t number) {
    stack->has_failed |= stack->count == MOST_OPERANDS;
    if (!stack->has_failed)
        stack->items[stack->count++] = number;
}

static uint64_t pop(struct operands *stack) {
    stack->has_failed |= !stack->count;
    return stack->has_failed ? 0 : stack->items[--stack->count];
}

/* For a base that is 0 when it is unknown. */
static void push_from(struct operands *stack, uint64_t base, uint64_t offset) {
    stack->has_failed |= !base;
    push(stack, base + offset);
}

static void push_register(const struct machine *machine, struct operands *stack, uint64_t number,
                          uint64_t offset) {
    const struct native_registers *registers = machine->registers;
    if (registers && number < NATIVE_REGISTERS && registers->known >> number & 1)
        push(stack, registers->values[number] + offset);
    else
        stack->has_failed = true;
}

static uint64_t from_table(const struct machine *machine, const Dwarf_Op *op) {
    Dwarf_Attribute entry;
    Dwarf_Addr number = 0;
    if (machine->attribute && dwarf_getlocation_attr(machine->attribute, op, &entry) == 0 &&
        dwarf_formaddr(&entry, &number) != 0)
        dwarf_formudata(&entry, &number);
    return number;
}

static void calculate(const struct machine *machine, struct operands *stack, const Dwarf_Op *op) {
    uint64_t top = pop(stack);
    switch (op->atom) {
    case DW_OP_dup:
        push(stack, top);
        push(stack, top);
        break;
    case DW_OP_deref:
        push(stack, target_word(machine->target, top));
        break;
    case DW_OP_plus_uconst:
        push(stack, top + op->number);
        break;
    case DW_OP_plus:
        push(stack, pop(stack) + top);
        break;
    case DW_OP_minus:
        push(stack, pop(stack) - top);
        break;
    case DW_OP_and:
        push(stack, pop(stack) & top);
        break;
    case DW_OP_form_tls_address:
    case DW_OP_GNU_push_tls_address:
        push_from(stack, machine->thread_data, top);
        break;
    case DW_OP_stack_value:
        push(stack, top);
        stack->is_value = true;
        break;
    default:
        stack->has_failed = true;
    }
}

static void step(const struct machine *machine, struct operands *stack, const Dwarf_Op *op) {
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        push(stack, op->atom - DW_OP_lit0);
        break;
    case DW_OP_const1u ... DW_OP_consts:
        push(stack, op->number);
        break;
    case DW_OP_constx:
    case DW_OP_GNU_const_index:
        push(stack, from_table(machine, op));
        break;
    case DW_OP_addr:
        push_from(stack, op->number, machine->bias);
        break;
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        push_from(stack, from_table(machine, op), machine->bias);
        break;
    case DW_OP_reg0 ... DW_OP_reg31:
    case DW_OP_regx:
        push_register(machine, stack,
                      op->atom == DW_OP_regx ? op->number : (uint64_t)op->atom - DW_OP_reg0, 0);
        stack->is_value = true;
        break;
    case DW_OP_breg0 ... DW_OP_breg31:
        push_register(machine, stack, op->atom - DW_OP_breg0, op->number);
        break;
    case DW_OP_bregx:
        push_register(machine, stack, op->number, op->number2);
        break;
    case DW_OP_fbreg:
        push_from(stack, machine->frame_base, op->number);
        break;
    case DW_OP_call_frame_cfa:
        push_from(stack, machine->cfa, 0);
        break;
    default:
        calculate(machine, stack, op);
    }
}

struct outcome expression_run(const struct machine *machine, const Dwarf_Op *ops, size_t count) {
    struct operands stack = {.items = {machine->object}, .count = machine->object != 0};
    for (size_t i = 0; i < count && !stack.has_failed; i++)
        step(machine, &stack, &ops[i]);
    uint64_t number = pop(&stack);
    if (stack.has_failed)
        return (struct outcome){OUTCOME_UNKNOWN, 0};
    return (struct outcome){stack.is_value ? OUTCOME_VALUE : OUTCOME_ADDRESS, number};
}

static size_t find_ops(Dwarf_Attribute *attribute, Dwarf_Die *die, unsigned name, uint64_t pc,
                       Dwarf_Op **ops) {
    size_t count = 0;
    return dwarf_attr(die, name, attribute) &&
                   dwarf_getlocation_addr(attribute, pc, ops, &count, 1) == 1
               ? count
               : 0;
}

struct outcome expression_of(struct machine machine, Dwarf_Die *die, unsigned name, uint64_t pc) {
    Dwarf_Attribute attribute;
    Dwarf_Op *ops = NULL;
    size_t count = find_ops(&attribute, die, name, pc, &ops);
    machine.attribute = &attribute;
    return count ? expression_run(&machine, ops, count) : (struct outcome){0};
}

/* Returns whether it is known. */
static bool copy_piece(const struct machine *machine, struct outcome piece, char *bytes,
                       size_t size) {
    if (piece.type == OUTCOME_ADDRESS)
        target_read(machine->target, piece.number, bytes, size);
    else
        memcpy(bytes, &piece.number, MIN(size, sizeof piece.number));
    return piece.type != OUTCOME_UNKNOWN;
}

uint64_t expression_locate(struct machine machine, Dwarf_Die *variable, uint64_t pc, uint64_t size,
                           bool *is_whole) {
    Dwarf_Attribute attribute;
    Dwarf_Op *ops = NULL;
    size_t count = find_ops(&attribute, variable, DW_AT_location, pc, &ops);
    machine.attribute = &attribute;
    struct outcome whole = expression_run(&machine, ops, count);
    *is_whole = whole.type != OUTCOME_UNKNOWN;
    if (whole.type == OUTCOME_ADDRESS)
        return whole.number;
    if (size > LARGEST_COPY)
        return 0;

    char bytes[LARGEST_COPY] = {0};
    size_t known = copy_piece(&machine, whole, bytes, size) ? size : 0;
    for (size_t i = 0, first = 0, offset = 0; i < count; i++) {
        if (ops[i].atom != DW_OP_piece || ops[i].number > size - offset)
            continue;
        if (copy_piece(&machine, expression_run(&machine, ops + first, i - first), bytes + offset,
                       ops[i].number))
            known += ops[i].number;
        offset += ops[i].number;
        first = i + 1;
    }
    *is_whole = known == size;
    return known ? target_add_copy(machine.target, bytes, size) : 0;
}
