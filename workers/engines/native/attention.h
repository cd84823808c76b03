// One query's attention, for all heads.
//
// A vector holds `period` heads side by side, over and over: lane l belongs to head l % period of its group. So the
// softmax and the weighted sum never cross lanes, and keys may lie anywhere in memory.

// So many keys are scored at once. The last of a list stands in for those that it lacks.
#define ABREAST 4

// Keys and values wait in 16 bits where the weights have 8, since attention is bound by how fast they can be read.
#if INT8
#if LANES == 16
typedef __m256i Kept;
#else
typedef __m128i Kept;
#endif
#define LARGEST_HALF 65504
INLINE Floats read_kept(Kept x) { return INTRINSIC(cvtph_ps)(x); }
INLINE Kept as_kept(Floats x) {
    return INTRINSIC(cvtps_ph)(smaller(all(LARGEST_HALF), larger(all(-LARGEST_HALF), x)), _MM_FROUND_TO_NEAREST_INT);
}
#else
typedef Floats Kept;
#define read_kept(x) (x)
#define as_kept(x) (x)
#endif

typedef struct {
    int64_t groups, period, key_vectors, value_vectors;  // the last two for each group
} Heads;

typedef struct {
    const Floats *query;
    Kept *const *entries;  // from `offset` on, each has all groups' keys, and then their values
    int64_t offset, count;
    const Floats *additive;  // the vectors v of additive attention, or NULL
    const Floats *biases;    // [distance from -far to far, groups], pointing at distance 0, or NULL
    int64_t far, first_distance;
    float *map;  // if not NULL, each head's weights for the entries from `map_start` on are added to it
    int64_t map_start;
} Look;

INLINE Floats score_keys(const Heads *heads, const Look *look, int64_t group, Floats *scores) {
    const int64_t size = heads->key_vectors, start = group * size;
    const Floats *query = look->query + start, *v = look->additive ? look->additive + start : NULL;
    Floats top = all(-INFINITY);
    for (int64_t first = 0; first < look->count; first += ABREAST) {
        const Kept *keys[ABREAST];
        Floats sums[ABREAST];
        UNROLLED for (int k = 0; k < ABREAST; k++) {
            keys[k] = look->entries[MIN(first + k, look->count - 1)] + look->offset + start;
            sums[k] = all(0);
        }
        if (v)
            for (int64_t at = 0; at < size; at++)
                UNROLLED for (int k = 0; k < ABREAST; k++)
                    sums[k] = fused(hyperbolic_tangent(query[at] + read_kept(keys[k][at])), v[at], sums[k]);
        else
            for (int64_t at = 0; at < size; at++)
                UNROLLED for (int k = 0; k < ABREAST; k++) sums[k] = fused(query[at], read_kept(keys[k][at]), sums[k]);
        UNROLLED for (int k = 0; k < ABREAST; k++) {
            Floats score = folded(sums[k], heads->period);
            if (look->biases) {
                int64_t distance = look->first_distance + MIN(first + k, look->count - 1);
                score += look->biases[MAX(-look->far, MIN(distance, look->far)) * heads->groups + group];
            }
            top = larger(top, scores[first + k] = score);
        }
    }
    return top;
}

INLINE void weigh_values(const Look *look, const Floats *weights, Floats share, int64_t start, int size, Floats *result) {
    Floats sums[2 * ABREAST];
    UNROLLED for (int at = 0; at < size; at++) sums[at] = all(0);
    for (int64_t entry = 0; entry < look->count; entry++)
        UNROLLED for (int at = 0; at < size; at++)
            sums[at] = fused(weights[entry], read_kept(look->entries[entry][start + at]), sums[at]);
    UNROLLED for (int at = 0; at < size; at++) result[at] = sums[at] * share;
}

static void add_to_map(const Heads *heads, const Look *look, const Floats *weights) {
    Floats total = all(0);
    for (int64_t entry = look->map_start; entry < look->count; entry++) total += weights[entry];
    for (int64_t entry = look->map_start; entry < look->count; entry++)
        look->map[entry - look->map_start] += total_of(weights[entry] / total) * heads->period / LANES;
}

// `scores` is room for the count, filled up. The query has been scaled.
static void attend(const Heads *heads, const Look *look, Floats *scores, Floats *result) {
    const int64_t size = heads->value_vectors;
    for (int64_t group = 0; group < heads->groups; group++, result += size) {
        Floats top = score_keys(heads, look, group, scores), total = all(0);
        for (int64_t entry = 0; entry < look->count; entry++) total += scores[entry] = exponential(scores[entry] - top);
        int64_t start = look->offset + heads->groups * heads->key_vectors + group * size, at = 0;
        UNROLLED for (int step = 2 * ABREAST; step; step /= 2)
            for (; at + step <= size; at += step) weigh_values(look, scores, 1 / total, start + at, step, result + at);
        if (look->map) add_to_map(heads, look, scores);
    }
}
