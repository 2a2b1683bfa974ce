#include "preload/stacks/cfi.h"

#include <stddef.h>
#include <string.h>

#if defined(__x86_64__)
enum { REGISTER_FP = 6, REGISTER_SP = 7 };
#elif defined(__aarch64__)
enum { REGISTER_FP = 29, REGISTER_SP = 31 };
#else
#error "only x86-64 and aarch64 are supported"
#endif

/* The numbers are those of DWARF 5, section 7, and of the Linux Standard Base. */
enum encoding {
    PE_POINTER = 0x00,
    PE_ULEB = 0x01,
    PE_U16 = 0x02,
    PE_U32 = 0x03,
    PE_U64 = 0x04,
    PE_SLEB = 0x09,
    PE_S16 = 0x0a,
    PE_S32 = 0x0b,
    PE_S64 = 0x0c,
    PE_PC_RELATIVE = 0x10,
    PE_DATA_RELATIVE = 0x30,
    PE_OMITTED = 0xff,
};

enum instruction {
    CFA_NOP = 0x00,
    CFA_SET_LOC,
    CFA_ADVANCE_LOC1,
    CFA_ADVANCE_LOC2,
    CFA_ADVANCE_LOC4,
    CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED,
    CFA_UNDEFINED,
    CFA_SAME_VALUE,
    CFA_REGISTER,
    CFA_REMEMBER_STATE,
    CFA_RESTORE_STATE,
    CFA_DEF_CFA,
    CFA_DEF_CFA_REGISTER,
    CFA_DEF_CFA_OFFSET,
    CFA_DEF_CFA_EXPRESSION,
    CFA_EXPRESSION,
    CFA_OFFSET_EXTENDED_SF,
    CFA_DEF_CFA_SF,
    CFA_DEF_CFA_OFFSET_SF,
    CFA_VAL_OFFSET,
    CFA_VAL_OFFSET_SF,
    CFA_VAL_EXPRESSION,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_ARGS_SIZE = 0x2e,
    /* These three have an operand in their low six bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

enum { OP_DEREF = 0x06, OP_BREG0 = 0x70, MAX_REMEMBERED = 8 };

struct machine {
    const uint8_t *at;
    uintptr_t location;
    uint64_t code_factor, return_register;
    int64_t data_factor;
    uint8_t encoding;
    bool has_augmentation;
    struct cfi_rule rule, initial;
    struct cfi_rule remembered[MAX_REMEMBERED];
    int remembered_count;
};

static uint64_t read_unsigned(const uint8_t **at, size_t size) {
    uint64_t value = 0;
    memcpy(&value, *at, size); /* both architectures are little-endian */
    *at += size;
    return value;
}

static uint64_t read_leb(const uint8_t **at, bool is_signed) {
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte = 0;
    do {
        byte = *(*at)++;
        value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && shift < 64 && byte & 0x40 ? value | UINT64_MAX << shift : value;
}

static uint64_t read_uleb(const uint8_t **at) {
    return read_leb(at, false);
}

static int64_t read_sleb(const uint8_t **at) {
    return (int64_t)read_leb(at, true);
}

static uintptr_t read_encoded(const uint8_t **at, uint8_t encoding) {
    uintptr_t base = (encoding & 0x70) == PE_PC_RELATIVE ? (uintptr_t)*at : 0;
    switch (encoding & 0x0f) {
    case PE_ULEB:
        return base + read_uleb(at);
    case PE_SLEB:
        return base + (uintptr_t)read_sleb(at);
    case PE_U16:
        return base + read_unsigned(at, 2);
    case PE_U32:
        return base + read_unsigned(at, 4);
    case PE_S16:
        return base + (uintptr_t)(int16_t)read_unsigned(at, 2);
    case PE_S32:
        return base + (uintptr_t)(int32_t)read_unsigned(at, 4);
    default:
        return base + read_unsigned(at, 8);
    }
}

static const uint8_t *find_fde(const uint8_t *header, uintptr_t pc) {
    if (header[0] != 1 || header[2] == PE_OMITTED || header[3] != (PE_DATA_RELATIVE | PE_S32))
        return NULL;
    const uint8_t *at = header + 4;
    read_encoded(&at, header[1]);
    size_t high = read_encoded(&at, header[2]);
    const struct { int32_t start, fde; } *table = (const void *)at;
    size_t low = 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)header + (uintptr_t)(intptr_t)table[middle].start <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? header + table[low - 1].fde : NULL;
}

static enum cfi_base base_of(uint64_t number) {
    if (number == REGISTER_SP)
        return BASE_SP;
    return number == REGISTER_FP ? BASE_FP : BASE_LOST;
}

static struct cfi_place *place_of(const struct machine *machine, struct cfi_rule *rule,
                                  uint64_t number) {
    if (number == machine->return_register)
        return &rule->return_address;
    return number == REGISTER_FP ? &rule->frame_pointer : NULL;
}

static void set_place(struct machine *machine, uint64_t number, enum cfi_base base,
                      int64_t offset) {
    struct cfi_place *place = place_of(machine, &machine->rule, number);
    if (place)
        *place = (struct cfi_place){(int32_t)offset, base};
}

static void restore(struct machine *machine, uint64_t number) {
    const struct cfi_place *initial = place_of(machine, &machine->initial, number);
    if (initial)
        set_place(machine, number, initial->base, initial->offset);
}

/* Follows a register plus an offset, perhaps loaded from. Realigned frames and signal frames need
 * no more than that. */
static struct cfi_place read_expression(const uint8_t **at, bool *is_loaded) {
    size_t length = read_uleb(at);
    const uint8_t *step = *at;
    struct cfi_place place = {.base = BASE_LOST};
    *at += length;
    if (length < 2 || *step < OP_BREG0 || *step > OP_BREG0 + 31)
        return place;
    enum cfi_base base = base_of(*step++ - OP_BREG0);
    place.offset = (int32_t)read_sleb(&step);
    *is_loaded = step < *at && *step == OP_DEREF;
    if (step + *is_loaded == *at)
        place.base = base;
    return place;
}

static bool define_cfa(struct machine *machine, uint8_t instruction) {
    const uint8_t **at = &machine->at;
    struct cfi_rule *rule = &machine->rule;
    if (instruction == CFA_DEF_CFA_EXPRESSION) {
        rule->cfa = read_expression(at, &rule->cfa_is_loaded);
        return true;
    }
    if (instruction == CFA_DEF_CFA || instruction == CFA_DEF_CFA_SF ||
        instruction == CFA_DEF_CFA_REGISTER) {
        rule->cfa.base = base_of(read_uleb(at));
        rule->cfa_is_loaded = false;
    }
    if (instruction == CFA_DEF_CFA || instruction == CFA_DEF_CFA_OFFSET)
        rule->cfa.offset = (int32_t)read_uleb(at);
    else if (instruction != CFA_DEF_CFA_REGISTER)
        rule->cfa.offset = (int32_t)(read_sleb(at) * machine->data_factor);
    return true;
}

static bool define_register(struct machine *machine, uint8_t instruction) {
    const uint8_t **at = &machine->at;
    uint64_t number = read_uleb(at);
    bool is_loaded = false;
    switch (instruction) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        set_place(machine, number, BASE_CFA,
                  (int64_t)read_leb(at, instruction == CFA_OFFSET_EXTENDED_SF) *
                      machine->data_factor);
        return true;
    case CFA_RESTORE_EXTENDED:
        restore(machine, number);
        return true;
    case CFA_SAME_VALUE:
        set_place(machine, number, BASE_NONE, 0);
        return true;
    case CFA_EXPRESSION:
    case CFA_VAL_EXPRESSION: {
        struct cfi_place place = read_expression(at, &is_loaded);
        bool is_followed = instruction == CFA_EXPRESSION && !is_loaded;
        set_place(machine, number, is_followed ? place.base : BASE_LOST, place.offset);
        return true;
    }
    default:
        if (instruction != CFA_UNDEFINED)
            read_uleb(at);
        set_place(machine, number, BASE_LOST, 0);
        return true;
    }
}

/* Returns false for an instruction that we do not know. */
static bool execute(struct machine *machine) {
    const uint8_t **at = &machine->at;
    uint8_t instruction = *(*at)++;
    uint8_t operand = instruction & 0x3f;
    switch (instruction & 0xc0 ? instruction & 0xc0 : instruction) {
    case CFA_ADVANCE_LOC:
        machine->location += operand * machine->code_factor;
        return true;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        machine->location +=
            read_unsigned(at, (size_t)1 << (instruction - CFA_ADVANCE_LOC1)) * machine->code_factor;
        return true;
    case CFA_SET_LOC:
        machine->location = read_encoded(at, machine->encoding);
        return true;
    case CFA_OFFSET:
        set_place(machine, operand, BASE_CFA, (int64_t)read_uleb(at) * machine->data_factor);
        return true;
    case CFA_RESTORE:
        restore(machine, operand);
        return true;
    case CFA_REMEMBER_STATE:
        if (machine->remembered_count == MAX_REMEMBERED)
            return false;
        machine->remembered[machine->remembered_count++] = machine->rule;
        return true;
    case CFA_RESTORE_STATE:
        if (!machine->remembered_count)
            return false;
        machine->rule = machine->remembered[--machine->remembered_count];
        return true;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_REGISTER:
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_OFFSET_SF:
    case CFA_DEF_CFA_EXPRESSION:
        return define_cfa(machine, instruction);
    case CFA_ARGS_SIZE:
        read_uleb(at);
        return true;
    case CFA_NOP:
    case CFA_NEGATE_RA_STATE: /* the unwinder strips a signature from every return address */
        return true;
    default:
        return instruction <= CFA_VAL_EXPRESSION && define_register(machine, instruction);
    }
}

static bool run(struct machine *machine, const uint8_t *end, uintptr_t pc) {
    while (machine->at < end && machine->location <= pc)
        if (!execute(machine))
            return false;
    return true;
}

static bool read_augmentation(struct machine *machine, const char *letters) {
    const uint8_t **at = &machine->at;
    machine->has_augmentation = *letters == 'z';
    if (!machine->has_augmentation)
        return !*letters;
    size_t length = read_uleb(at);
    const uint8_t *end = *at + length;
    for (letters++; *letters; letters++) {
        if (*letters == 'R') {
            machine->encoding = *(*at)++;
        } else if (*letters == 'L') {
            (*at)++;
        } else if (*letters == 'P') {
            uint8_t encoding = *(*at)++;
            read_encoded(at, encoding);
        } else if (*letters == 'S') {
            machine->rule.is_signal_frame = true;
        }
    }
    *at = end;
    return true;
}

static bool run_cie(struct machine *machine, const uint8_t *cie) {
    const uint8_t **at = &machine->at;
    *at = cie;
    const uint8_t *end = cie + 4 + read_unsigned(at, 4);
    *at += 4;
    uint8_t version = *(*at)++;
    const char *letters = (const char *)*at;
    *at += strlen(letters) + 1;
    if (version != 1 && version != 3)
        return false;
    machine->code_factor = read_uleb(at);
    machine->data_factor = read_sleb(at);
    machine->return_register = version == 1 ? *(*at)++ : read_uleb(at);
    if (!read_augmentation(machine, letters) || !run(machine, end, UINTPTR_MAX))
        return false;
    machine->initial = machine->rule;
    return true;
}

struct cfi_rule cfi_rule_at(const uint8_t *eh_frame_hdr, uintptr_t pc) {
    const struct cfi_rule none = {0};
    struct machine machine = {0};
    const uint8_t *at = eh_frame_hdr ? find_fde(eh_frame_hdr, pc) : NULL;
    if (!at)
        return none;
    uint64_t length = read_unsigned(&at, 4);
    const uint8_t *body = at;
    if (length == UINT32_MAX || !run_cie(&machine, body - read_unsigned(&at, 4)))
        return none;
    machine.location = read_encoded(&at, machine.encoding);
    if (pc - machine.location >= read_encoded(&at, machine.encoding & 0x0f))
        return none;
    if (machine.has_augmentation) {
        size_t skipped = read_uleb(&at);
        at += skipped;
    }
    machine.at = at;
    return run(&machine, body + length, pc) ? machine.rule : none;
}
