// Arithmetic on the processor's widest vectors. Nothing is fused or reordered but by name, so that a row's result
// is the same to the last bit whichever rows lie beside it.

#include <immintrin.h>
#include <math.h>
#include <stdint.h>

#if defined(__AVX512BW__)
#define LANES 16
#define INTRINSIC(name) _mm512_##name
typedef __m512i Raw;
#elif defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#define LANES 8
#define INTRINSIC(name) _mm256_##name
typedef __m256i Raw;
#else
#error "the processor lacks AVX2"
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

typedef float Floats __attribute__((vector_size(4 * LANES), may_alias));
typedef int32_t Integers __attribute__((vector_size(4 * LANES), may_alias));

INLINE Floats all(float x) { return INTRINSIC(set1_ps)(x); }
INLINE Floats fused(Floats a, Floats b, Floats addend) { return INTRINSIC(fmadd_ps)(a, b, addend); }
// Both pass on a NaN in `b`.
INLINE Floats larger(Floats a, Floats b) { return INTRINSIC(max_ps)(a, b); }
INLINE Floats smaller(Floats a, Floats b) { return INTRINSIC(min_ps)(a, b); }

// Each lane takes the value of the lane whose number differs in this bit.
INLINE Floats swapped(Floats x, int bit) {
#if LANES == 16
    return _mm512_permutexvar_ps((Raw)((Integers){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} ^ bit), x);
#else
    return _mm256_permutevar8x32_ps(x, (Raw)((Integers){0, 1, 2, 3, 4, 5, 6, 7} ^ bit));
#endif
}

// A bit for each lane that is above the limit.
INLINE unsigned above(Floats x, float limit) {
#if LANES == 16
    return _mm512_cmp_ps_mask(x, all(limit), _CMP_GT_OQ);
#else
    return _mm256_movemask_ps(_mm256_cmp_ps(x, all(limit), _CMP_GT_OQ));
#endif
}

// Each lane becomes the sum of the lanes that are a multiple of `period` away.
INLINE Floats folded(Floats x, int period) {
    UNROLLED for (int bit = LANES / 2; bit; bit /= 2)
        if (bit >= period) x += swapped(x, bit);
    return x;
}

INLINE float total_of(Floats x) { return folded(x, 1)[0]; }

INLINE float largest_of(Floats x) {
    UNROLLED for (int bit = LANES / 2; bit; bit /= 2) x = larger(x, swapped(x, bit));
    return x[0];
}

// 2^x for x up to 126. The nearest integer goes into the exponent's bits, and Taylor's series gives the rest.
INLINE Floats power_of_two(Floats x) {
    static const float terms[] = {1, 0.69314718f, 0.24022651f, 0.055504109f, 0.0096181291f, 0.0013333558f, 1.5403530e-4f};
    const float rounder = 0x1.8p23f;
    const int degree = INT8 ? 4 : 6;
    // Products of anything smaller could be subnormal, and those are very slow.
    x = larger(all(-80), x);
    Floats rounded = x + rounder, rest = x - (rounded - rounder), series = all(terms[degree]);
    UNROLLED for (int power = degree - 1; power >= 0; power--) series = fused(series, rest, all(terms[power]));
    return series * (Floats)(((Integers)rounded + 127) << 23);
}

INLINE Floats exponential(Floats x) { return power_of_two(x * (float)M_LOG2E); }
INLINE Floats sigmoid(Floats x) { return 1 / (1 + exponential(smaller(all(60), -x))); }
INLINE Floats hyperbolic_tangent(Floats x) { return 2 * sigmoid(2 * x) - 1; }

// x * Phi(x), by Abramowitz and Stegun's formula 7.1.26.
INLINE Floats gelu(Floats x) {
    static const float terms[] = {1.061405429f, -1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f};
    Floats size = larger(-x, x), t = 1 / fused(size, all(0.3275911f * (float)M_SQRT1_2), all(1)), series = all(0);
    UNROLLED for (int term = 0; term < 5; term++) series = (series + terms[term]) * t;
    return larger(all(0), x) - 0.5f * size * series * exponential(-0.5f * x * x);
}

INLINE Floats gelu_by_tanh(Floats x) { return x * sigmoid(1.5957691f * fused(0.044715f * x, x * x, x)); }
