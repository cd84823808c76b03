/* What training does to rows of activations between its matrix products, each in one pass. cpu_rows.py calls it.

   All arithmetic is in float32. Widths are multiples of 16, but for the vocabulary's. Sums down the columns are taken
   for each BLOCK of rows apart, so that no result depends on the number of threads. */

#include "cpu_vectors.h"

#define BLOCK 64
#define IN_PARALLEL _Pragma("omp parallel for num_threads(threads)")
#define EACH_VECTOR(i) for (int64_t i = 0; i < width; i += LANES)
#define EACH_BLOCK for (int64_t block = 0; block < (rows + BLOCK - 1) / BLOCK; block++)
#define EACH_ROW_OF_BLOCK for (int64_t row = block * BLOCK; row < rows && row < (block + 1) * BLOCK; row++)
#define FLOATS(array) ((float *)(array).data)

/* out = onto + Dropout(x), where `onto` may be absent. A number's fate is a hash of its place and the seed. */
void drop(int64_t threads, Array out, Array x, Array onto, int64_t count, int64_t seed, double rate) {
    const uint32_t threshold = rate * 4294967296.0;
    const float gain = 1 / (1 - rate);
    Bits lanes;
    for (int lane = 0; lane < LANES; lane++) lanes[lane] = lane;
    IN_PARALLEL for (int64_t at = 0; at < count; at += LANES) {
        Bits hash = ((lanes + (uint32_t)at) ^ (uint32_t)seed) * 0x9e3779b1;
        hash = ((hash ^ hash >> 16) + (uint32_t)(seed >> 32)) * 0x85ebca6b;
        hash = (hash ^ hash >> 13) * 0xc2b2ae35;
        hash = (hash ^ hash >> 16) * 0x9e3779b1;
        Floats kept = loaded(x, at) * chosen(hash >= threshold, ALL(gain), ALL(0));
        if (onto.data) kept += loaded(onto, at);
        store(out, at, kept);
    }
}

/* Layer norm, or without a bias RMS norm. `moments` gets each row's mean and the reciprocal of its deviation. */
void normalise(int64_t threads, Array out, Array moments, Array x, Array gain, Array bias, int64_t rows, int64_t width,
               double epsilon) {
    IN_PARALLEL for (int64_t row = 0; row < rows; row++) {
        const float *own = FLOATS(x) + row * width;
        Floats sum = {0}, squares = {0};
        if (bias.data) EACH_VECTOR(i) sum += AT(own + i);
        float mean = sum_of(sum) / width;
        EACH_VECTOR(i) squares += (AT(own + i) - mean) * (AT(own + i) - mean);
        float scale = 1 / __builtin_sqrtf(sum_of(squares) / width + (float)epsilon);
        EACH_VECTOR(i) {
            Floats scaled = (AT(own + i) - mean) * scale * AT(FLOATS(gain) + i);
            if (bias.data) scaled += AT(FLOATS(bias) + i);
            store(out, row * width + i, scaled);
        }
        FLOATS(moments)[2 * row] = mean, FLOATS(moments)[2 * row + 1] = scale;
    }
}

/* `sums` is [blocks, 2, width], and starts at 0: the gradients of the gain and of the bias. */
void normalise_backward(int64_t threads, Array out, Array sums, Array upstream, Array x, Array moments, Array gain,
                        int64_t rows, int64_t width, int64_t is_centred) {
    IN_PARALLEL EACH_BLOCK EACH_ROW_OF_BLOCK {
        const float *own = FLOATS(x) + row * width, mean = FLOATS(moments)[2 * row];
        const float scale = FLOATS(moments)[2 * row + 1];
        float *of_gain = FLOATS(sums) + 2 * block * width, *of_bias = of_gain + width;
        float *result = FLOATS(out) + row * width;
        Floats plain = {0}, weighted = {0};
        EACH_VECTOR(i) {
            Floats slope = loaded(upstream, row * width + i), normal = (AT(own + i) - mean) * scale;
            AT(of_gain + i) += slope * normal, AT(of_bias + i) += slope;
            AT(result + i) = slope *= AT(FLOATS(gain) + i);
            plain += slope, weighted += slope * normal;
        }
        float shift = is_centred ? sum_of(plain) / width : 0, tilt = sum_of(weighted) / width * scale;
        EACH_VECTOR(i) AT(result + i) = (AT(result + i) - shift - (AT(own + i) - mean) * tilt) * scale;
    }
}

/* `sums` is [blocks, width], and starts at 0. Given a ReLU's result, x first goes back through it, into `out`. */
void sum_columns(int64_t threads, Array sums, Array x, Array rectified, Array out, int64_t rows, int64_t width) {
    IN_PARALLEL EACH_BLOCK EACH_ROW_OF_BLOCK EACH_VECTOR(i) {
        int64_t at = row * width + i;
        Floats slope = loaded(x, at);
        if (rectified.data) store(out, at, slope = chosen(loaded(rectified, at) <= 0, ALL(0), slope));
        AT(FLOATS(sums) + block * width + i) += slope;
    }
}

/* Of float32. Rows are a multiple of 16 too. */
void transpose(int64_t threads, Array out, Array x, int64_t rows, int64_t width) {
    IN_PARALLEL EACH_BLOCK EACH_VECTOR(i)
        for (int64_t row = block * BLOCK; row < rows && row < (block + 1) * BLOCK; row += LANES)
            turn(FLOATS(out) + i * rows + row, rows, FLOATS(x) + row * width + i, width);
}

/* Replaces a row of logits by `total` times their softmax. Returns log(sum of exponentials) - bonus * the label's logit. */
INLINE float exponentiate(float *own, int64_t width, int64_t label, double bonus, float *total) {
    for (int64_t i = width; i < ROUNDED(width); i++) own[i] = -__builtin_inff();
    Floats largest = AT(own), sum = {0};
    EACH_VECTOR(i) largest = larger(AT(own + i), largest);
    float peak = largest_of(largest), of_label = own[label];
    EACH_VECTOR(i) sum += AT(own + i) = exponential(AT(own + i) - peak);
    *total = sum_of(sum);
    return peak + __builtin_logf(*total) - bonus * of_label;
}

/* Replaces logits by their softmax, less `bonus` at the label. `scratch` has a row of whole vectors for each thread. */
void softmax_gradient(int64_t threads, Array logits, Array losses, Array labels, Array scratch, int64_t rows,
                      int64_t width, double bonus) {
    IN_PARALLEL for (int64_t thread = 0; thread < threads; thread++) {
        float *own = FLOATS(scratch) + thread * ROUNDED(width);
        for (int64_t row = rows * thread / threads; row < rows * (thread + 1) / threads; row++) {
            int64_t label = ((int64_t *)labels.data)[row];
            if (label < 0 || label >= width) {
                FLOATS(losses)[row] = __builtin_nanf("");
                continue;
            }
            load_row(own, logits, row * width, width);
            float total;
            FLOATS(losses)[row] = exponentiate(own, width, label, bonus, &total);
            own[label] -= bonus * total;
            store_row(logits, row * width, own, width, 1 / total);
        }
    }
}

/* The same for twin rows a and b, with softmaxes p and q. Their losses also share pull * sum (p - q)(a - b), which is
   KL(p, q) + KL(q, p). `scratch` has three rows for each thread. */
void twin_softmax_gradient(int64_t threads, Array logits, Array losses, Array labels, Array scratch, int64_t rows,
                           int64_t width, double bonus, double pull) {
    IN_PARALLEL for (int64_t thread = 0; thread < threads; thread++) {
        float *p = FLOATS(scratch) + 3 * thread * ROUNDED(width), *q = p + ROUNDED(width), *gap = q + ROUNDED(width);
        for (int64_t pair = rows / 2 * thread / threads; pair < rows / 2 * (thread + 1) / threads; pair++) {
            float *loss = FLOATS(losses) + 2 * pair, *twins[] = {p, q}, totals[2], mean_gaps[2];
            int64_t label = ((int64_t *)labels.data)[2 * pair];
            if (label < 0 || label >= width) {
                loss[0] = loss[1] = __builtin_nanf("");
                continue;
            }
            for (int twin = 0; twin < 2; twin++) load_row(twins[twin], logits, (2 * pair + twin) * width, width);
            EACH_VECTOR(i) AT(gap + i) = AT(p + i) - AT(q + i);
            for (int twin = 0; twin < 2; twin++) {
                float *own = twins[twin];
                loss[twin] = exponentiate(own, width, label, bonus, totals + twin);
                Floats sum = {0};
                EACH_VECTOR(i) sum += AT(own + i) * AT(gap + i);
                mean_gaps[twin] = sum_of(sum) / totals[twin];
            }
            const float weight = pull, of_p = 1 / totals[0], of_q = 1 / totals[1];
            EACH_VECTOR(i) {
                Floats a = AT(p + i) * of_p, b = AT(q + i) * of_q;
                AT(p + i) = a + weight * (a - b + a * (AT(gap + i) - mean_gaps[0]));
                AT(q + i) = b + weight * (b - a - b * (AT(gap + i) - mean_gaps[1]));
            }
            for (int twin = 0; twin < 2; twin++) {
                loss[twin] += weight / 2 * (mean_gaps[0] - mean_gaps[1]);
                twins[twin][label] -= bonus;
                store_row(logits, (2 * pair + twin) * width, twins[twin], width, 1);
            }
        }
    }
}
