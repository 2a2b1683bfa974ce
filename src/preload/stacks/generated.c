#include "preload/stacks/generated.h"

#include "preload/stacks/key_cache.h"
#include "preload/store/store.h"

#include <string.h>

enum { MOST_FRAMES = 1024, MOST_NAMES = 64, SHAPE_SLOTS = 4096 };

/* Under the recorder's lock. A shape that is in use wears down whichever has its slot. */
static struct shape {
    uint64_t key, last_name;
    uint32_t frames, names;
} shapes[SHAPE_SLOTS];

static bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

/* The length of the word or the single sign at `at`. */
static size_t piece_at(const struct name *name, size_t at, bool *has_digit) {
    size_t end = at;
    *has_digit = false;
    for (; end < name->size; end++) {
        char letter = name->bytes[end];
        if (!is_digit(letter) && (unsigned)((letter | ' ') - 'a') > 'z' - 'a')
            break;
        *has_digit |= is_digit(letter);
    }
    return end > at ? end - at : 1;
}

/* Where the part that may vary begins. */
static size_t start_of_shape(const struct name *name) {
    const char *slash = memrchr(name->bytes, '/', name->size);
    for (const char *at = slash; at && at < name->bytes + name->size; at++)
        if (is_digit(*at))
            return (size_t)(slash - name->bytes);
    return 0;
}

void name_to_shape(struct name *name) {
    size_t size = start_of_shape(name);
    for (size_t at = size, length = 0; at < name->size; at += length) {
        bool has_digit = false;
        length = piece_at(name, at, &has_digit);
        memmove(name->bytes + size, has_digit ? "*" : name->bytes + at, has_digit ? 1 : length);
        size += has_digit ? 1 : length;
    }
    name->size = size;
}

static void add_to_keys(const struct name *name, uint64_t *of_shape, uint64_t *of_name) {
    for (size_t at = 0; at < name->size;) {
        bool has_digit = false;
        for (size_t end = at + piece_at(name, at, &has_digit); at < end; at++) {
            *of_name = *of_name * 31 + (unsigned char)name->bytes[at];
            *of_shape = has_digit ? *of_shape : *of_shape * 31 + (unsigned char)name->bytes[at];
        }
    }
}

bool generated_frame_is_one_too_many(const struct name *file, const struct name *function) {
    uint64_t key = 0;
    uint64_t name = 0;
    add_to_keys(file, &key, &name);
    add_to_keys(function, &key, &name);
    if (key == name)
        return false;
    recorder_lock();
    struct shape *shape = &shapes[key_fold(0, key, 0) % SHAPE_SLOTS];
    if (shape->key != key && shape->frames)
        shape->frames--;
    if (!shape->frames)
        *shape = (struct shape){.key = key};
    if (shape->key == key) {
        shape->frames += shape->frames < 2 * MOST_FRAMES;
        shape->names += name != shape->last_name && shape->names <= MOST_NAMES;
        shape->last_name = name;
    }
    bool is_too_many =
        shape->key == key && shape->frames > MOST_FRAMES && shape->names > MOST_NAMES;
    recorder_unlock();
    return is_too_many;
}
