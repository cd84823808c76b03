/* The processor's widest vectors, in the notation that GCC and Clang share. */

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define PAIRS_2(first) first, first + LANES, first + 1, first + 1 + LANES
#define PAIRS_4(first) PAIRS_2(first), PAIRS_2(first + 2)
#define PAIRS_8(first) PAIRS_4(first), PAIRS_4(first + 4)
#if defined(__AVX512F__)
#define LANES 16
#define PAIRS PAIRS_8
#elif defined(__AVX__)
#define LANES 8
#define PAIRS PAIRS_4
#else
#define LANES 4
#define PAIRS PAIRS_2
#endif
#define ROUNDED(count) (((count) + LANES - 1) / LANES * LANES)
#define INLINE static inline __attribute__((always_inline))

typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t Integers __attribute__((vector_size(4 * LANES)));
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));
typedef uint16_t Halves __attribute__((vector_size(2 * LANES), aligned(2), may_alias));
#define AT(pointer) (*(Floats *)(pointer))
#define ALL(x) ((Floats){0} + (float)(x))

/* Half of a's lanes and of b's in turn, from lane `first` on. */
#ifdef __clang__
#define ZIPPED(a, b, first) __builtin_shufflevector(a, b, PAIRS(first))
#else
#define ZIPPED(a, b, first) __builtin_shuffle(a, b, (Integers){PAIRS(first)})
#endif

INLINE Floats chosen(Integers condition, Floats yes, Floats no) {
    return (Floats)((condition & (Integers)yes) | (~condition & (Integers)no));
}

INLINE Floats larger(Floats a, Floats b) { return chosen(a > b, a, b); }

INLINE float sum_of(Floats x) {
    for (int left = LANES; left > 1; left /= 2) x = ZIPPED(x, x, 0) + ZIPPED(x, x, LANES / 2);
    return x[0];
}

INLINE float largest_of(Floats x) {
    for (int left = LANES; left > 1; left /= 2) x = larger(ZIPPED(x, x, 0), ZIPPED(x, x, LANES / 2));
    return x[0];
}

/* float32 or bfloat16 numbers. */
typedef struct { void *data; int64_t is_bfloat16; } Array;

INLINE Floats loaded(Array from, int64_t at) {
    if (!from.is_bfloat16) return AT((float *)from.data + at);
    return (Floats)(__builtin_convertvector(*(Halves *)((uint16_t *)from.data + at), Bits) << 16);
}

INLINE void store(Array to, int64_t at, Floats x) {
    if (!to.is_bfloat16) {
        AT((float *)to.data + at) = x;
        return;
    }
    Bits nearest_even = (Bits)x + 0x7fff + ((Bits)x >> 16 & 1);
    Bits rounded = (Bits)chosen(x == x, (Floats)nearest_even, ALL(__builtin_nanf("")));
    *(Halves *)((uint16_t *)to.data + at) = __builtin_convertvector(rounded >> 16, Halves);
}

/* A row of any width, to and from floats that have room for whole vectors. The spare lanes become 0. */
INLINE void load_row(float *to, Array from, int64_t at, int64_t width) {
    int64_t done = 0, size = from.is_bfloat16 ? 2 : 4;
    for (; done + LANES <= width; done += LANES) AT(to + done) = loaded(from, at + done);
    if (done == width) return;
    Floats rest = {0};
    memcpy(&rest, (char *)from.data + (at + done) * size, (width - done) * size);
    AT(to + done) = loaded((Array){&rest, from.is_bfloat16}, 0);
}

INLINE void store_row(Array to, int64_t at, const float *from, int64_t width, float factor) {
    int64_t done = 0, size = to.is_bfloat16 ? 2 : 4;
    for (; done + LANES <= width; done += LANES) store(to, at + done, AT(from + done) * factor);
    if (done == width) return;
    Floats rest;
    store((Array){&rest, to.is_bfloat16}, 0, AT(from + done) * factor);
    memcpy((char *)to.data + (at + done) * size, &rest, (width - done) * size);
}

/* Transposes LANES rows of LANES numbers. */
INLINE void turn(float *to, int64_t to_stride, const float *from, int64_t from_stride) {
    Floats rows[LANES], zipped[LANES];
#pragma GCC unroll 16
    for (int row = 0; row < LANES; row++) rows[row] = AT(from + row * from_stride);
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctz(LANES); round++) {
#pragma GCC unroll 8
        for (int row = 0; row < LANES / 2; row++) {
            zipped[2 * row] = ZIPPED(rows[row], rows[row + LANES / 2], 0);
            zipped[2 * row + 1] = ZIPPED(rows[row], rows[row + LANES / 2], LANES / 2);
        }
#pragma GCC unroll 16
        for (int row = 0; row < LANES; row++) rows[row] = zipped[row];
    }
#pragma GCC unroll 16
    for (int row = 0; row < LANES; row++) AT(to + row * to_stride) = rows[row];
}

/* Of x <= 0, as 2^n e^rest. NaN stays NaN, and tiny results become 0, as subnormal numbers are slow. */
INLINE Floats exponential(Floats x) {
    const float rounder = 3 << 22; /* adding it leaves the nearest integer in the lowest bits */
    const float terms[] = {1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 1.0f / 2, 1, 1};
    Floats shifted = x * 1.44269504f + rounder, n = shifted - rounder;
    Floats rest = x - n * 0.693359375f + n * 2.12194440e-4f; /* ln 2 in two parts, the first exact */
    Floats series = ALL(1.0f / 5040);
    for (int term = 0; term < 7; term++) series = series * rest + terms[term];
    return chosen(x < -60, (Floats){0}, series * (Floats)(((Bits)shifted + 127) << 23));
}
