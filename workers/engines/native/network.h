// The layers of model/transformer.py, over rows that may each be of another sentence and position.

enum { SELF_ATTENTION, CROSS_ATTENTION, RELU, SWISH, GELU, GATED_GELU };

typedef struct {
    const Floats *gains, *biases;  // NULL for no norm
} Norm;

typedef struct {
    int64_t kind;
    Norm norm;  // of its input. With post-norm that is the one of the sub-layer before
    Matrix first, last;
    Matrix memory;  // makes cross-attention's keys and values
    const Floats *additive;
} Sublayer;

typedef struct {
    const Sublayer *sublayers;
    int64_t count;
    Norm norm;  // of its output
    const Floats *positions, *biases;  // one of them is NULL
} Stack;

typedef struct {
    Matrix embedding, output;
    Stack encoder, decoder;
    Heads heads;
    int64_t d_model, vectors;  // those of a row, with its filling
    int64_t inner_vectors, widest_vectors;
    int64_t kept_vectors;  // a token's keys and values, for all of the decoder's layers
    int64_t is_pre_norm, subtracts_mean, window, far;
    double epsilon;
} Network;

typedef struct {
    int32_t token, position;
    Kept *const *own;  // the kept vectors of its sentence's positions. The decoder's end at this row's
    Kept *const *source;
    int32_t own_count, source_count;
} Row;

// One thread's room for a pass.
typedef struct {
    Row *rows;
    int count;
    Factor *factors;
    Floats *states, *wide, *scores, *spare;
    int64_t wide_stride;
    Offer *offer;
    const atomic_int *helpers;
    float *maps;  // [rows, source tokens from `map_start` on], or NULL
    int64_t map_start;
} Pass;

static void multiply(const Pass *pass, const Product *product) {
    multiply_with_help(product, pass->offer, atomic_load_explicit(pass->helpers, memory_order_relaxed));
}

static void widen(const Pass *pass, const Matrix *matrix) {
    multiply(pass, &(Product){matrix, pass->factors, pass->count, pass->wide, pass->wide_stride, 0});
}

static void normalise(const Network *network, const Norm *norm, const Floats *x, Floats *result) {
    Floats sums = all(0), squares = all(0);
    for (int64_t at = 0; at < network->vectors && network->subtracts_mean; at++) sums += x[at];
    float mean = total_of(sums) / network->d_model;
    int64_t whole = network->d_model / LANES;
    for (int64_t at = 0; at < whole; at++) squares = fused(x[at] - mean, x[at] - mean, squares);
    float total = total_of(squares);
    for (int lane = 0; lane < network->d_model % LANES; lane++) total += (x[whole][lane] - mean) * (x[whole][lane] - mean);
    float scale = 1 / sqrtf(total / network->d_model + (float)network->epsilon);
    for (int64_t at = 0; at < network->vectors; at++)
        result[at] = fused((x[at] - mean) * scale, norm->gains[at], norm->biases[at]);
}

static void prepare_states(const Network *network, const Norm *norm, const Pass *pass) {
    for (int row = 0; row < pass->count; row++) {
        Floats *x = pass->states + row * network->vectors;
        Floats *normal = norm->gains && network->is_pre_norm ? pass->spare : x;
        if (norm->gains) normalise(network, norm, x, normal);
        prepare(pass->factors + row, normal, network->vectors);
    }
}

static void embed(const Network *network, const Stack *stack, const Pass *pass) {
    for (int row = 0; row < pass->count; row++) {
        Floats *x = pass->states + row * network->vectors;
        memset(x, 0, network->vectors * sizeof *x);
        read_row(&network->embedding, pass->rows[row].token, sqrtf(network->d_model), (float *)x);
        for (int64_t at = 0; at < network->vectors && stack->positions; at++)
            x[at] += stack->positions[pass->rows[row].position * network->vectors + at];
    }
}

static void activate(const Network *network, int64_t kind, const Pass *pass) {
    const int64_t size = network->inner_vectors;
    for (int row = 0; row < pass->count; row++) {
        Floats *x = pass->wide + row * pass->wide_stride;
        if (kind == RELU) for (int64_t at = 0; at < size; at++) x[at] = larger(all(0), x[at]);
        if (kind == SWISH) for (int64_t at = 0; at < size; at++) x[at] *= sigmoid(x[at]);
        if (kind == GELU) for (int64_t at = 0; at < size; at++) x[at] = gelu(x[at]);
        if (kind == GATED_GELU) for (int64_t at = 0; at < size; at++) x[at] = gelu_by_tanh(x[at]) * x[size + at];
        prepare(pass->factors + row, x, size);
    }
}

INLINE int64_t key_vectors(const Network *network) { return network->heads.groups * network->heads.key_vectors; }
INLINE int64_t value_vectors(const Network *network) { return network->heads.groups * network->heads.value_vectors; }

// Copies each row's keys and values from the newest product.
static void keep(const Network *network, const Pass *pass, int64_t from, int64_t offset) {
    for (int row = 0; row < pass->count; row++) {
        Kept *kept = pass->rows[row].own[pass->rows[row].position] + offset;
        const Floats *made = pass->wide + row * pass->wide_stride + from;
        for (int64_t at = 0; at < key_vectors(network) + value_vectors(network); at++) kept[at] = as_kept(made[at]);
    }
}

static void attend_all(const Network *network, const Stack *stack, const Sublayer *layer, const Pass *pass, int64_t offset) {
    for (int index = 0; index < pass->count; index++) {
        const Row *row = pass->rows + index;
        Look look = {pass->wide + index * pass->wide_stride, row->source, offset, row->source_count, layer->additive};
        if (layer->kind == SELF_ATTENTION) {
            int64_t reach = network->window ? network->window : row->own_count, first = MAX(0, row->position - reach);
            look.entries = row->own + first;
            look.count = MIN(row->own_count, row->position + reach + 1) - first;
            look.biases = stack->biases ? stack->biases + network->far * network->heads.groups : NULL;
            look.far = network->far;
            look.first_distance = first - row->position;
        } else if (pass->maps) {
            look.map = pass->maps + index * (row->source_count - pass->map_start);
            look.map_start = pass->map_start;
        }
        attend(&network->heads, &look, pass->scores, pass->spare);
        prepare(pass->factors + index, pass->spare, value_vectors(network));
    }
}

// Leaves its output in the factors. This network's part of the kept vectors begins at `offset`.
static void run_stack(const Network *network, const Stack *stack, const Pass *pass, int64_t offset) {
    embed(network, stack, pass);
    for (const Sublayer *layer = stack->sublayers; layer < stack->sublayers + stack->count; layer++) {
        prepare_states(network, &layer->norm, pass);
        widen(pass, &layer->first);
        if (layer->kind == SELF_ATTENTION) keep(network, pass, key_vectors(network), offset);
        if (layer->kind <= CROSS_ATTENTION) attend_all(network, stack, layer, pass, offset);
        else activate(network, layer->kind, pass);
        // The encoder needs its keys no longer, so its layers all use the first place.
        if (layer->kind == CROSS_ATTENTION) offset += key_vectors(network) + value_vectors(network);
        multiply(pass, &(Product){&layer->last, pass->factors, pass->count, pass->states, network->vectors, 1});
    }
    prepare_states(network, &stack->norm, pass);
}

// Each source token's kept vectors become what the decoder attends to.
static void encode(const Network *network, const Pass *pass, int64_t offset) {
    run_stack(network, &network->encoder, pass, offset);
    const Stack *decoder = &network->decoder;
    for (const Sublayer *layer = decoder->sublayers; layer < decoder->sublayers + decoder->count; layer++)
        if (layer->kind == CROSS_ATTENTION) {
            widen(pass, &layer->memory);
            keep(network, pass, 0, offset);
            offset += key_vectors(network) + value_vectors(network);
        }
}
