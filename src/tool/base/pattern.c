#include "tool/base/pattern.h"

#include <string.h>

bool pattern_matches(const char *pattern, const char *text) {
    bool at_start = *pattern == '^';
    pattern += at_start;
    if (!*text || (at_start && *pattern != *text && *pattern != '*'))
        return false;
    const char *pattern_end = strchr(pattern, '\0');
    const char *text_end = strchr(text, '\0');
    bool at_end = pattern_end > pattern && pattern_end[-1] == '$';
    pattern_end -= at_end;

    /* Each piece between stars takes its earliest place, which leaves most room for the rest. */
    for (;; at_start = false) {
        const char *star = strchr(pattern, '*');
        size_t length = (size_t)((star ? star : pattern_end) - pattern);
        size_t room = (size_t)(text_end - text);
        if (length > room)
            return false;
        if (!star && at_end)
            return (!at_start || length == room) && memcmp(text_end - length, pattern, length) == 0;
        const char *found = memmem(text, at_start ? length : room, pattern, length);
        if (!found || !star)
            return found != NULL;
        text = found + length;
        pattern = star + 1;
    }
}

bool matches_any(const char *text, const char *const *patterns) {
    for (; patterns && *patterns; patterns++)
        if (pattern_matches(*patterns, text))
            return true;
    return false;
}
