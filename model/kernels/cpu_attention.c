/* softmax(Q K^T * scale) V and its gradients on packed tokens, one head of one sentence at a time.

   cpu_attention.py compiles this with SIZE, a head's width, and BFLOAT16, 0 or 1. All arithmetic is in float32.
   Scores have a row for each key, so that the softmax runs down whole vectors of queries. Scratch matrices are
   rounded up to whole vectors and tiles; what lies beyond their real rows and columns never reaches a result. */

#include "cpu_vectors.h"

/* As many sums as keep the multipliers busy: so many rows of one vector, or half as many of two. */
#define TILE 8
#define WIDTH ROUNDED(SIZE)

/* [tokens, heads, SIZE], with `stride` elements from one token to the next. */
typedef struct { void *data; int64_t stride; } Tokens;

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

static void load_head(float *to, Tokens from, Span span) {
    for (int64_t row = 0, at = span.first * from.stride + span.head * SIZE; row < span.count; row++, at += from.stride)
        load_row(to + row * WIDTH, (Array){from.data, BFLOAT16}, at, SIZE);
}

static void store_head(Tokens to, const float *from, Span span) {
    for (int64_t row = 0, at = span.first * to.stride + span.head * SIZE; row < span.count; row++, at += to.stride)
        store_row((Array){to.data, BFLOAT16}, at, from + row * WIDTH, SIZE, 1);
}

INLINE void strip(float *c, const float *a, int64_t down, int64_t across, const float *b, int64_t rows, int64_t depth,
                  int64_t columns, const int vectors) {
    const int tall = TILE / vectors;
    for (int64_t done = 0; done < rows; done += tall, a += tall * down, c += tall * columns) {
        Floats sums[TILE] = {{0}};
        for (int64_t k = 0; k < depth; k++)
#pragma GCC unroll 8
            for (int i = 0; i < TILE; i++)
                sums[i] += a[i / vectors * down + k * across] * AT(b + k * columns + i % vectors * LANES);
#pragma GCC unroll 8
        for (int i = 0; i < TILE; i++) AT(c + i / vectors * columns + i % vectors * LANES) = sums[i];
    }
}

/* c [rows, columns] = a [rows, depth] b [depth, columns]. `down` and `across` are a's strides. */
INLINE void multiply(float *c, const float *a, int64_t down, int64_t across, const float *b, int64_t rows,
                     int64_t depth, int64_t columns) {
    int64_t done = 0;
    for (; done + 2 * LANES <= columns; done += 2 * LANES)
        strip(c + done, a, down, across, b + done, rows, depth, columns, 2);
    if (done < columns) strip(c + done, a, down, across, b + done, rows, depth, columns, 1);
}

/* products [keys, ROUNDED(queries)] = by_key by_query^T */
static void pair_up(float *products, const float *by_key, const float *by_query, float *restrict turned,
                    int64_t keys, int64_t queries) {
    int64_t columns = ROUNDED(queries);
    for (int64_t row = 0; row < columns; row += LANES)
        for (int i = 0; i < WIDTH; i += LANES)
            turn(turned + i * columns + row, columns, by_query + row * WIDTH + i, WIDTH);
    multiply(products, by_key, WIDTH, 1, turned, keys, SIZE, columns);
}

static void softmax(float *scores, int64_t keys, int64_t columns, float scale, int causal) {
    const Floats lowest = (Floats){0} - __builtin_inff();
    for (int64_t first = 0; first < columns; first += LANES, scores += LANES) {
        Floats query, largest = lowest, total = {0};
        for (int lane = 0; lane < LANES; lane++) query[lane] = causal ? first + lane : keys;
        for (int64_t key = 0; key < keys; key++) {
            Floats score = chosen(query < (float)key, lowest, AT(scores + key * columns) * scale);
            largest = larger(score, largest);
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
    load_head(s.queries, call->queries, own);
    load_head(s.keys, call->keys, seen);
    load_head(s.values, call->values, seen);
    pair_up(s.weights, s.keys, s.queries, s.turned, keys, queries);
    softmax(s.weights, keys, columns, call->scale, call->causal);
    if (!call->backward) {
        multiply(s.result, s.weights, 1, columns, s.values, queries, keys, WIDTH);
        store_head(call->attended, s.result, own);
        return;
    }
    load_head(s.upstream, call->attended, own);
    multiply(s.result, s.weights, columns, 1, s.upstream, keys, queries, WIDTH);
    store_head(call->value_gradient, s.result, seen);
    pair_up(s.slopes, s.values, s.upstream, s.turned, keys, queries);
    softmax_backward(s.slopes, s.weights, keys, columns, call->scale);
    multiply(s.result, s.slopes, 1, columns, s.keys, queries, keys, WIDTH);
    store_head(call->query_gradient, s.result, own);
    multiply(s.result, s.slopes, columns, 1, s.queries, keys, queries, WIDTH);
    store_head(call->key_gradient, s.result, seen);
}

static Span span_of(const int32_t *starts, int64_t sentence, int64_t head) {
    return (Span){starts[sentence], starts[sentence + 1] - starts[sentence], head};
}

/* Returns 0 if there is no memory. No result depends on the number of threads. */
int attend(const Call *call) {
    int64_t queries = ROUNDED(call->longest_query) + TILE, keys = ROUNDED(call->longest_key) + TILE;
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
