/* softmax(Q K^T * scale) V and its gradients on packed tokens, one head of one sentence at a time.

   cpu_attention.py compiles this with SIZE, a head's width, and BFLOAT16, 0 or 1. All arithmetic is in float32.
   Scores have a row for each key, so that the softmax runs down whole vectors of queries. Scratch matrices are
   rounded up to whole vectors and tiles; what lies beyond their real rows and columns never reaches a result. */

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif
#define TILE_ROWS 4
#define ROUNDED(count) (((count) + LANES - 1) / LANES * LANES)
#define WIDTH ROUNDED(SIZE)
#define INLINE static inline __attribute__((always_inline))

typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t Integers __attribute__((vector_size(4 * LANES)));
#define AT(pointer) (*(Floats *)(pointer))

#if BFLOAT16
typedef uint16_t Stored;
INLINE float widened(Stored x) {
    union { uint32_t bits; float value; } wide = {(uint32_t)x << 16};
    return wide.value;
}
INLINE Stored narrowed(float x) {
    union { float value; uint32_t bits; } wide = {x};
    uint32_t nearest_even = (wide.bits + 0x7fff + (wide.bits >> 16 & 1)) >> 16;
    return x == x ? nearest_even : 0x7fc0;
}
#else
typedef float Stored;
#define widened(x) (x)
#define narrowed(x) (x)
#endif

/* [tokens, heads, SIZE], with `stride` elements from one token to the next. */
typedef struct { Stored *data; int64_t stride; } Tokens;

typedef struct {
    Tokens queries, keys, values;
    Tokens attended; /* going backward, its gradient */
    Tokens query_gradient, key_gradient, value_gradient;
    const int32_t *query_starts, *key_starts;
    int64_t sentences, heads, longest_query, longest_key, causal, backward, threads;
    double scale;
} Call;

/* The tokens of one sentence, and one head of each. */
typedef struct { int64_t first, count, head; } Span;

typedef struct { float *queries, *keys, *values, *upstream, *turned, *result, *weights, *slopes; } Scratch;

static void load(float *restrict to, Tokens from, Span span) {
    for (int64_t row = 0; row < span.count; row++) {
        const Stored *token = from.data + (span.first + row) * from.stride + span.head * SIZE;
        for (int i = 0; i < SIZE; i++) to[row * WIDTH + i] = widened(token[i]);
    }
}

static void store(Tokens to, const float *restrict from, Span span) {
    for (int64_t row = 0; row < span.count; row++) {
        Stored *token = to.data + (span.first + row) * to.stride + span.head * SIZE;
        for (int i = 0; i < SIZE; i++) token[i] = narrowed(from[row * WIDTH + i]);
    }
}

INLINE void tile(float *c, const float *a, int64_t down, int64_t across, const float *b, int64_t depth,
                 int64_t columns, const int vectors) {
    Floats sums[TILE_ROWS][2] = {{{0}}};
    for (int64_t k = 0; k < depth; k++)
        for (int row = 0; row < TILE_ROWS; row++)
            for (int v = 0; v < vectors; v++)
                sums[row][v] += a[row * down + k * across] * AT(b + k * columns + v * LANES);
    for (int row = 0; row < TILE_ROWS; row++)
        for (int v = 0; v < vectors; v++) AT(c + row * columns + v * LANES) = sums[row][v];
}

/* c [rows, columns] = a [rows, depth] b [depth, columns]. `down` and `across` are a's strides. */
static void multiply(float *c, const float *a, int64_t down, int64_t across, const float *b, int64_t rows,
                     int64_t depth, int64_t columns) {
    for (int64_t row = 0; row < rows; row += TILE_ROWS, a += TILE_ROWS * down, c += TILE_ROWS * columns) {
        int64_t done = 0;
        for (; done + 2 * LANES <= columns; done += 2 * LANES)
            tile(c + done, a, down, across, b + done, depth, columns, 2);
        if (done < columns) tile(c + done, a, down, across, b + done, depth, columns, 1);
    }
}

/* products [keys, ROUNDED(queries)] = by_key by_query^T */
static void pair_up(float *products, const float *by_key, const float *by_query, float *restrict turned,
                    int64_t keys, int64_t queries) {
    int64_t columns = ROUNDED(queries);
    for (int64_t row = 0; row < queries; row++)
        for (int i = 0; i < SIZE; i++) turned[i * columns + row] = by_query[row * WIDTH + i];
    multiply(products, by_key, WIDTH, 1, turned, keys, SIZE, columns);
}

INLINE Floats chosen(Integers condition, Floats yes, Floats no) {
    return (Floats)((condition & (Integers)yes) | (~condition & (Integers)no));
}

/* Of x <= 0, as 2^n e^rest. NaN stays NaN, and tiny results become 0, as subnormal numbers are slow. */
INLINE Floats exponential(Floats x) {
    const float rounder = 3 << 22; /* adding it leaves the nearest integer in the lowest bits */
    Floats shifted = x * 1.44269504f + rounder, n = shifted - rounder;
    Floats rest = x - n * 0.693359375f + n * 2.12194440e-4f; /* ln 2 in two parts, the first exact */
    Floats series = rest * (1.0f / 7) + 1;
    for (int term = 6; term; term--) series = series * (rest * (1.0f / term)) + 1;
    return chosen(x < -60, (Floats){0}, series * (Floats)((((Integers)shifted + 127) & 0xff) << 23));
}

static void softmax(float *scores, int64_t keys, int64_t columns, float scale, int causal) {
    const Floats lowest = (Floats){0} - __builtin_inff();
    for (int64_t first = 0; first < columns; first += LANES, scores += LANES) {
        Floats query, largest = lowest, total = {0};
        for (int lane = 0; lane < LANES; lane++) query[lane] = causal ? first + lane : keys;
        for (int64_t key = 0; key < keys; key++) {
            Floats score = chosen(query < (float)key, lowest, AT(scores + key * columns) * scale);
            largest = chosen(score > largest, score, largest);
            AT(scores + key * columns) = score;
        }
        for (int64_t key = 0; key < keys; key++)
            total += AT(scores + key * columns) = exponential(AT(scores + key * columns) - largest);
        Floats share = 1 / total;
        for (int64_t key = 0; key < keys; key++) AT(scores + key * columns) *= share;
    }
}

/* Turns the gradient of the weights into that of Q K^T. */
static void softmax_backward(float *slopes, const float *weights, int64_t keys, int64_t columns, float scale) {
    for (int64_t first = 0; first < columns; first += LANES) {
        Floats mean = {0};
        for (int64_t at = first; at < keys * columns; at += columns) mean += AT(weights + at) * AT(slopes + at);
        for (int64_t at = first; at < keys * columns; at += columns)
            AT(slopes + at) = AT(weights + at) * (AT(slopes + at) - mean) * scale;
    }
}

static void attend_head(const Call *call, Scratch s, Span own, Span seen) {
    int64_t queries = own.count, keys = seen.count, columns = ROUNDED(queries);
    load(s.queries, call->queries, own);
    load(s.keys, call->keys, seen);
    load(s.values, call->values, seen);
    pair_up(s.weights, s.keys, s.queries, s.turned, keys, queries);
    softmax(s.weights, keys, columns, call->scale, call->causal);
    if (!call->backward) {
        multiply(s.result, s.weights, 1, columns, s.values, queries, keys, WIDTH);
        store(call->attended, s.result, own);
        return;
    }
    load(s.upstream, call->attended, own);
    multiply(s.result, s.weights, columns, 1, s.upstream, keys, queries, WIDTH);
    store(call->value_gradient, s.result, seen);
    pair_up(s.slopes, s.values, s.upstream, s.turned, keys, queries);
    softmax_backward(s.slopes, s.weights, keys, columns, call->scale);
    multiply(s.result, s.slopes, 1, columns, s.keys, queries, keys, WIDTH);
    store(call->query_gradient, s.result, own);
    multiply(s.result, s.slopes, columns, 1, s.queries, keys, queries, WIDTH);
    store(call->key_gradient, s.result, seen);
}

static Span span_of(const int32_t *starts, int64_t sentence, int64_t head) {
    return (Span){starts[sentence], starts[sentence + 1] - starts[sentence], head};
}

/* Returns 0 if there is no memory. No result depends on the number of threads. */
int attend(const Call *call) {
    int64_t queries = ROUNDED(call->longest_query), keys = ROUNDED(call->longest_key);
    int64_t tall = (queries > keys ? queries : keys) * WIDTH, scores = keys * queries, each = 6 * tall + 2 * scores;
    float *memory = aligned_alloc(sizeof(Floats), call->threads * each * sizeof(float));
    if (!memory) return 0;
#pragma omp parallel for num_threads(call->threads)
    for (int64_t thread = 0; thread < call->threads; thread++) {
        float *m = memset(memory + thread * each, 0, each * sizeof(float));
        Scratch s = {m, m + tall, m + 2 * tall, m + 3 * tall, m + 4 * tall, m + 5 * tall, m + 6 * tall,
                     m + 6 * tall + scores};
        for (int64_t sentence = thread; sentence < call->sentences; sentence += call->threads)
            for (int64_t head = 0; head < call->heads; head++)
                attend_head(call, s, span_of(call->query_starts, sentence, head),
                            span_of(call->key_starts, sentence, head));
    }
    free(memory);
    return 1;
}
