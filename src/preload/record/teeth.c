#include "preload/record/teeth.h"

#include "preload/base/compiler.h"

/* To join the floor, each ageing block has to outlast so many. A lesser fall is only a notch. */
enum { OUTLASTED = 4 };

static struct ledger_amount less(struct ledger_amount whole, struct ledger_amount part) {
    return (struct ledger_amount){whole.count > part.count ? whole.count - part.count : 0,
                                  whole.bytes > part.bytes ? whole.bytes - part.bytes : 0};
}

/* What looked like a floor was the temporaries of a longer cycle, so teeth are now that long. */
static void start_new_row(struct ledger_pile *pile) {
    pile->teeth = (struct ledger_teeth){.least_fallen = pile->teeth.fallen_in_row};
    pile->tooth_count = 0;
}

static bool raise_floor(struct ledger_pile *pile, uint64_t falls) {
    struct ledger_teeth *teeth = &pile->teeth;
    teeth->floor.count += teeth->ageing.count;
    teeth->floor.bytes += teeth->ageing.bytes;
    teeth->ageing_serial = pile->young_serial;
    teeth->gains[1] = teeth->gains[0];
    teeth->gains[0] = less(teeth->floor, teeth->highest);
    if (!teeth->gains[0].count)
        return false;
    /* A tooth of many falls has as many rounds, if each left a block. */
    uint64_t rounds = falls < teeth->gains[0].count ? falls : teeth->gains[0].count;
    if (!pile->tooth_count)
        teeth->first_floor = teeth->floor.count;
    teeth->highest = teeth->floor;
    pile->tooth_count += pile->tooth_count ? (uint32_t)rounds : 1;
    return true;
}

static void mark_progress(struct ledger_teeth *teeth) {
    if (++teeth->age < 2 * teeth->marks[0].age)
        return;
    teeth->marks[2] = teeth->marks[1];
    teeth->marks[1] = teeth->marks[0];
    teeth->marks[0].age = teeth->age;
    teeth->marks[0].highest = teeth->highest.count;
}

bool teeth_end_fall(struct ledger_site *site, uint64_t bytes, uint64_t serial) {
    struct ledger_pile *pile = &site->pile;
    struct ledger_teeth *teeth = &pile->teeth;
    teeth->fallen += pile->fall;
    uint64_t falls = ++teeth->falls;
    if (teeth->fallen < teeth->least_fallen || teeth->fallen < OUTLASTED * teeth->ageing.count)
        return false;
    teeth->fallen_in_row += teeth->fallen;
    teeth->falls = teeth->fallen = 0;
    if (teeth->highest.count >= 2 * teeth->floor.count + LEAST_TOOTH)
        start_new_row(pile);
    bool has_risen = raise_floor(pile, falls);
    if (pile->tooth_count)
        mark_progress(teeth);
    teeth->ageing =
        less((struct ledger_amount){site->live_count - 1, site->live_bytes - bytes}, teeth->floor);
    teeth->top_count = pile->top_count;
    pile->young_serial = serial;
    return has_risen;
}

OUT_OF_LINE void teeth_lose(struct ledger_teeth *teeth, const struct ledger_record *record) {
    struct ledger_amount *its =
        record->serial < teeth->ageing_serial ? &teeth->floor : &teeth->ageing;
    *its = less(*its, (struct ledger_amount){1, record->bytes});
}
