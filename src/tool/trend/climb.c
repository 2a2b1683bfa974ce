#include "tool/trend/climb.h"

#include <math.h>

/* A rise has stopped once this share of its own length has gone by without another. */
enum { PAUSE_SHARE = 4 };

struct climb climb_of(const struct level *levels, size_t count, double top) {
    struct climb climb = {0};
    double length = 0;
    for (size_t i = 0; i < count; i++)
        length += levels[i].length;
    double highest = 0;
    double passed = 0;
    double floor = top;
    for (size_t i = 0; i < count; i++) {
        climb.swing = fmax(climb.swing, highest - levels[i].low);
        highest = fmax(highest, levels[i].high);
        passed += levels[i].length;
        if (passed > length / 2)
            floor = fmin(floor, levels[i].low);
        else
            climb.later_start = i + 1;
    }
    climb.later_gain = top - floor;
    return climb;
}

bool climb_is_rise(struct climb climb) {
    return climb.later_gain > 2 * climb.swing;
}

bool rise_is_recent(double first, double last, double now) {
    return now - last <= (last - first) / PAUSE_SHARE;
}
