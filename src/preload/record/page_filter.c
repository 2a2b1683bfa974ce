#include "preload/record/page_filter.h"

#include "preload/record/use.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { SLOTS = 1 << 17, MOST_PAGES = 32 /* of a range, but at the coarsest level */ };

/* A pool packs small blocks closely, so a range is counted at the finest level that suits it. There
 * are enough slots that a long pile of those leaves most of them free. Each page of memory that a
 * launch reads costs it a miss, so every range is also counted in a small table that is read first.
 */
enum level { FINE, MEDIUM, COARSE, FIRST, LEVELS };
enum { FIRST_SLOTS = 1 << 13 };
static const int page_bits[LEVELS] = {9, 15, 21, 21};

static uint32_t ranges_in_page[FIRST * SLOTS + FIRST_SLOTS];

/* A bit for each count that is not 0. Only these are read without the lock. */
static _Atomic uint64_t taken[FIRST * SLOTS / 64];
READ_MOSTLY static _Atomic uint64_t taken_first[FIRST_SLOTS / 64];
READ_MOSTLY static _Atomic uint64_t lowest = UINT64_MAX, highest;

/* `check` is the address XOR `until`, so that an entry which is read as it is written matches
 * nothing. */
enum { MUTE_BITS = 7 };
READ_MOSTLY static struct mute { _Atomic uint64_t check, until; } mutes[1 << MUTE_BITS];

void page_filter_mute(uint64_t address, uint64_t until) {
    struct mute *mute = &mutes[hash_of_word(address, MUTE_BITS)];
    atomic_store_explicit(&mute->until, until, memory_order_relaxed);
    atomic_store_explicit(&mute->check, address ^ until, memory_order_relaxed);
}

bool page_filter_is_muted(uint64_t address, uint64_t work) {
    const struct mute *mute = &mutes[hash_of_word(address, MUTE_BITS)];
    uint64_t until = atomic_load_explicit(&mute->until, memory_order_relaxed);
    return (atomic_load_explicit(&mute->check, memory_order_relaxed) ^ until) == address &&
           work < until;
}

static void unmute(uint64_t start, uint64_t end) {
    for (const struct mute *mute = mutes; mute < mutes + COUNT_OF(mutes); mute++)
        if ((mute->check ^ mute->until) - start < end - start)
            page_filter_mute(mute->check ^ mute->until, 0);
}

static size_t slots_of(enum level level) {
    return level == FIRST ? FIRST_SLOTS : SLOTS;
}

static size_t slot_of(enum level level, uint64_t page) {
    return (size_t)level * SLOTS + (page & (slots_of(level) - 1));
}

static _Atomic uint64_t *bits_around(size_t slot) {
    return slot / 64 < COUNT_OF(taken) ? &taken[slot / 64]
                                       : &taken_first[slot / 64 - COUNT_OF(taken)];
}

static void count_pages(enum level level, uint64_t start, uint64_t end, int change) {
    uint64_t first = start >> page_bits[level];
    uint64_t last = (end - 1) >> page_bits[level];
    for (uint64_t page = first; page <= last && page - first < slots_of(level); page++) {
        size_t slot = slot_of(level, page);
        uint32_t count = ranges_in_page[slot] += (uint32_t)change;
        _Atomic uint64_t *word = bits_around(slot);
        uint64_t bit = UINT64_C(1) << slot % 64;
        atomic_store_explicit(word, count ? *word | bit : *word & ~bit, memory_order_relaxed);
    }
}

void page_filter_count(uint64_t start, uint64_t end, int change) {
    if (start < lowest)
        atomic_store_explicit(&lowest, start, memory_order_relaxed);
    if (end > highest)
        atomic_store_explicit(&highest, end, memory_order_relaxed);
    if (change > 0)
        unmute(start, end);
    enum level level = FINE;
    while (level < COARSE && (end - start) >> page_bits[level] > MOST_PAGES)
        level++;
    count_pages(level, start, end, change);
    count_pages(FIRST, start, end, change);
}

/* Most pages of the counts have never been touched, and stay so. */
void page_filter_forget(void) {
    for (size_t slot = 0; slot < COUNT_OF(ranges_in_page); slot += 64)
        if (*bits_around(slot)) {
            memset(&ranges_in_page[slot], 0, 64 * sizeof *ranges_in_page);
            *bits_around(slot) = 0;
        }
}

struct filter_bounds page_filter_bounds(void) {
    uint64_t low = atomic_load_explicit(&lowest, memory_order_relaxed);
    return (struct filter_bounds){low, atomic_load_explicit(&highest, memory_order_relaxed) - low};
}

#ifdef __SSE2__
/* Of four words, by their upper halves alone. The comparison is signed, so both sides are biased.
 */
static __m128i are_outside(const __m128i *words, __m128i low, __m128i span) {
    __m128 halves =
        _mm_shuffle_ps(_mm_castsi128_ps(_mm_loadu_si128(words)),
                       _mm_castsi128_ps(_mm_loadu_si128(words + 1)), _MM_SHUFFLE(3, 1, 3, 1));
    return _mm_cmpgt_epi32(_mm_sub_epi32(_mm_castps_si128(halves), low), span);
}

static uint64_t sixteen_near(const void *words, struct filter_bounds bounds) {
    const __m128i *pairs = words;
    uint32_t first = bounds.lowest >> 32, last = (bounds.lowest + bounds.span) >> 32;
    __m128i low = _mm_set1_epi32((int32_t)first ^ INT32_MIN);
    __m128i span = _mm_set1_epi32((int32_t)(last - first) ^ INT32_MIN);
    return (uint16_t)~_mm_movemask_epi8(_mm_packs_epi16(
        _mm_packs_epi32(are_outside(pairs, low, span), are_outside(pairs + 2, low, span)),
        _mm_packs_epi32(are_outside(pairs + 4, low, span), are_outside(pairs + 6, low, span))));
}
#endif

/* Which of a struct's words are addresses is no branch to predict. */
uint64_t page_filter_near(const void *words, size_t count) {
    struct filter_bounds bounds = page_filter_bounds();
    uint64_t bits = 0;
#ifdef __SSE2__
    if (count >= 16) {
        /* The last sixteen overlap those before, so that none are left over. */
        size_t last = count - 16;
        for (size_t i = 0; i < last; i += 16)
            bits |= sixteen_near((const char *)words + i * sizeof bits, bounds) << i;
        return bits | sixteen_near((const char *)words + last * sizeof bits, bounds) << last;
    }
#endif
    while (count--)
        bits = 2 * bits + (word_at(words, count) - bounds.lowest < bounds.span);
    return bits;
}

static bool is_taken(enum level level, uint64_t address) {
    size_t slot = slot_of(level, address >> page_bits[level]);
    return atomic_load_explicit(bits_around(slot), memory_order_relaxed) >> slot % 64 & 1;
}

bool page_filter_may_hold(uint64_t address) {
    struct filter_bounds bounds = page_filter_bounds();
    return address - bounds.lowest < bounds.span && is_taken(FIRST, address) &&
           (is_taken(COARSE, address) || is_taken(MEDIUM, address) || is_taken(FINE, address));
}
