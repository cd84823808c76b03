// Rows times a matrix that was laid out ahead. A cell is four 8-bit numbers, or one float.
// Each row has a scale of its own, so it knows nothing of its neighbours.

#include <string.h>

#if defined(__AVX512VNNI__) || (LANES == 8 && defined(__AVXVNNI__))
#define HAS_VNNI 1
#else
#define HAS_VNNI 0
#endif

// A tile of sums fills the registers.
#define PANEL_VECTORS (LANES / 4)
#define PANEL (PANEL_VECTORS * LANES)
#define TILE_ROWS (LANES == 8 && INT8 && !HAS_VNNI ? 4 : 6)

#if INT8
typedef Integers Cells;
typedef int32_t __attribute__((may_alias)) Cell;
#else
typedef Floats Cells;
typedef float Cell;
#endif

typedef struct {
    const Cells *cells;  // [panels, depth, PANEL]
    const Floats *scales, *biases;
    const Integers *sums;  // of each output's weights
    int64_t panels, depth;
} Matrix;

// A row that is ready to be multiplied: x = scale * (byte - zero).
typedef struct {
    Cell *cells;
    float scale;
    int32_t zero;
} Factor;

typedef struct {
    const Matrix *matrix;
    const Factor *factors;
    int rows;
    Floats *results;
    int64_t stride;  // of the results, in vectors
    int adds;        // to what the results hold
} Product;

static void prepare(Factor *factor, const Floats *x, int64_t vectors) {
#if INT8
    // The range takes in zero, which stays exact.
    Floats low = all(0), high = all(0);
    for (int64_t at = 0; at < vectors; at++) low = smaller(low, x[at]), high = larger(high, x[at]);
    float below = largest_of(-low), range = MAX(1e-30f, largest_of(high) + below), steps = 255 / range;
    factor->scale = range / 255;
    factor->zero = _mm_cvtss_si32(_mm_set_ss(below * steps));
    Floats zero = all(factor->zero);
    for (int64_t at = 0; at < vectors; at++) {
        Raw whole = INTRINSIC(cvtps_epi32)(fused(x[at], all(steps), zero));
#if LANES == 16
        ((__m128i *)factor->cells)[at] = _mm512_cvtusepi32_epi8(_mm512_max_epi32(whole, _mm512_setzero_si512()));
#else
        __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
        _mm_storel_epi64((__m128i *)(factor->cells + 2 * at), _mm_packus_epi16(halves, halves));
#endif
    }
#else
    memcpy(factor->cells, x, vectors * sizeof *x);
#endif
}

INLINE Cells multiply_add(Cells sums, Cells factors, Cells weights) {
#if !INT8
    return fused(factors, weights, sums);
#elif HAS_VNNI
    // With the intrinsic, GCC copies each sum to another register and back.
#if defined(__AVX512VNNI__)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(factors), "v"(weights));
#else
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(factors), "x"(weights));
#endif
    return sums;
#else
    // Pairs are added in 16 bits. The weights were scaled so that they fit.
    Raw pairs = INTRINSIC(maddubs_epi16)((Raw)factors, (Raw)weights);
    return sums + (Cells)INTRINSIC(madd_epi16)(pairs, INTRINSIC(set1_epi16)(1));
#endif
}

// `ahead` is fetched meanwhile, a vector for each cell.
INLINE void multiply_tile(const Product *product, int64_t panel, int first, const int rows, const Cells *ahead) {
    const Matrix matrix = *product->matrix;
    const Factor *factors = product->factors + first;
    const Cells *weights = matrix.cells + panel * matrix.depth * PANEL_VECTORS;
    Cells sums[TILE_ROWS][PANEL_VECTORS];
    UNROLLED for (int row = 0; row < rows; row++)
        UNROLLED for (int part = 0; part < PANEL_VECTORS; part++) sums[row][part] = (Cells){0};
    for (int64_t cell = 0; cell < matrix.depth; cell++, weights += PANEL_VECTORS) {
        __builtin_prefetch(ahead + cell, 0, 2);
        UNROLLED for (int row = 0; row < rows; row++) {
            Cells factor = factors[row].cells[cell] - (Cells){0};
            UNROLLED for (int part = 0; part < PANEL_VECTORS; part++)
                sums[row][part] = multiply_add(sums[row][part], factor, weights[part]);
        }
    }
    const int64_t start = panel * PANEL_VECTORS, stride = product->stride;
    const int adds = product->adds;
    Floats *results = product->results + first * stride + start;
    UNROLLED for (int row = 0; row < rows; row++, results += stride) {
        const Factor factor = factors[row];
        UNROLLED for (int part = 0; part < PANEL_VECTORS; part++) {
#if INT8
            Floats whole = __builtin_convertvector(sums[row][part] - factor.zero * matrix.sums[start + part], Floats);
            Floats result = fused(whole * factor.scale, matrix.scales[start + part], matrix.biases[start + part]);
#else
            Floats result = sums[row][part] + matrix.biases[start + part];
#endif
            if (adds) result += results[part];
            results[part] = result;
        }
    }
}

static void multiply_panels(const Product *product, int64_t first, int64_t last) {
    const int64_t depth = product->matrix->depth;
    // Tiles of like size, since a small one waits for its weights.
    const int tiles = (product->rows + TILE_ROWS - 1) / TILE_ROWS;
    const int fewest = product->rows / tiles, fuller = product->rows % tiles;
    for (int64_t panel = first; panel < last; panel++)
        for (int tile = 0, row = 0; tile < tiles; tile++) {
            const Cells *ahead = product->matrix->cells + ((panel + 1) * PANEL_VECTORS + tile % PANEL_VECTORS) * depth;
            const int rows = fewest + (tile < fuller);
            UNROLLED for (int known = 1; known <= TILE_ROWS; known++)
                if (rows == known) multiply_tile(product, panel, row, known, ahead);
            row += rows;
        }
}

// One output's weights, which for the embedding matrix is a token's embedding.
static void read_row(const Matrix *matrix, int64_t output, float gain, float *x) {
    const Cell *cells = (const Cell *)matrix->cells + output / PANEL * matrix->depth * PANEL + output % PANEL;
#if INT8
    __m128 scale = _mm_set1_ps(gain * ((const float *)matrix->scales)[output]);
    for (int64_t cell = 0; cell < matrix->depth; cell++)
        _mm_store_ps(x + 4 * cell, scale * _mm_cvtepi32_ps(_mm_cvtepi8_epi32(_mm_cvtsi32_si128(cells[cell * PANEL]))));
#else
    for (int64_t cell = 0; cell < matrix->depth; cell++) x[cell] = gain * cells[cell * PANEL];
#endif
}
