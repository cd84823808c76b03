// One thread's batch. A sentence that is finished makes room for the next at once, and nothing is padded.

#define ENCODED_ROWS 192
#define LOGIT_BYTES (8 << 20)
#define LOGIT_ROWS 48

typedef struct {
    const Request *request;
    Pass pass;
    Nodes nodes;
    Sentence *sentences;
    int count;
    int64_t tokens;  // of their sources
    Factor *factors;  // [members, most_rows]
    Kept **paths;
    Floats *logits;
    int64_t most_rows, longest_path, logit_rows, logit_vectors;
    char *memory;
    int64_t used;
} Worker;

static void *carve(Worker *worker, int64_t bytes) {
    worker->used += (bytes + 63) / 64 * 64;
    return worker->memory ? worker->memory + worker->used - (bytes + 63) / 64 * 64 : NULL;
}

#define CARVE(pointer, count) ((pointer) = carve(worker, (count) * sizeof *(pointer)))

// Without memory, it only counts what is needed.
static void lay_out(Worker *worker, int64_t longest_source, int64_t widest) {
    const Request *request = worker->request;
    Pass *pass = &worker->pass;
    const int64_t rows = worker->most_rows;
    // Rows that lay a power of two apart would all contend for the same lines of the cache.
    pass->wide_stride = widest | 1;
    CARVE(pass->rows, rows), CARVE(pass->states, rows * widest), CARVE(pass->wide, rows * pass->wide_stride);
    CARVE(pass->scores, MAX(longest_source, worker->longest_path) + ABREAST), CARVE(pass->spare, widest);
    CARVE(worker->logits, worker->logit_rows * (worker->logit_vectors | 1));
    CARVE(worker->paths, request->most_sentences * request->beam * worker->longest_path);
    CARVE(worker->factors, request->members * rows), CARVE(worker->sentences, request->most_sentences);
    for (int64_t at = 0; at < request->members * rows; at++) {
        Cell *cells = carve(worker, ((widest * LANES * (INT8 ? 1 : 4) + 63) / 64 | 1) * 64);
        if (worker->memory) worker->factors[at].cells = cells;
    }
    for (int64_t at = 0; at < request->most_sentences; at++) {
        Sentence sentence;
        CARVE(sentence.source_path, longest_source), CARVE(sentence.shortlist.best, shortlist_room(request));
        CARVE(sentence.live, request->beam), CARVE(sentence.next, request->beam), CARVE(sentence.totals, request->beam);
        if (worker->memory) worker->sentences[at] = sentence;
    }
}

static int open_worker(Worker *worker, const Request *request, Offer *offer, const atomic_int *helpers) {
    *worker = (Worker){.request = request, .pass = {.offer = offer, .helpers = helpers}, .nodes = {sizeof(Node)}};
    int64_t longest_source = 0, sources = 0, widest = 0;
    for (const Entry *entry = request->entries; entry < request->entries + request->sentences; entry++) {
        longest_source = MAX(longest_source, entry->source_length), sources += entry->source_length;
        worker->longest_path = MAX(worker->longest_path, request->opening_length + entry->limit);
    }
    for (const Network *network = request->networks; network < request->networks + request->members; network++) {
        widest = MAX(widest, network->widest_vectors);
        worker->nodes.node_bytes += (network->kept_vectors * sizeof(Kept) + 63) / 64 * 64;
    }
    worker->most_rows = MAX(MAX(longest_source, MIN(sources, ENCODED_ROWS)), request->most_sentences * request->beam);
    worker->most_rows = MAX(worker->most_rows, request->opening_length);
    worker->logit_vectors = request->networks->output.panels * PANEL_VECTORS;
    worker->logit_rows = MAX(2 * TILE_ROWS, MIN(LOGIT_ROWS, LOGIT_BYTES / (worker->logit_vectors * LANES * 4)));
    worker->logit_rows = MIN(worker->logit_rows, request->most_sentences * request->beam);
    lay_out(worker, longest_source, widest);
    if (!(worker->memory = allocated(worker->used))) return 0;
    worker->used = 0;
    lay_out(worker, longest_source, widest);
    return 1;
}

static void close_worker(Worker *worker) { free_nodes(&worker->nodes), free(worker->memory); }

static void run_members(Worker *worker, int decodes) {
    const Request *request = worker->request;
    for (int64_t member = 0, offset = 0; member < request->members && worker->pass.count; member++) {
        const Network *network = request->networks + member;
        worker->pass.factors = worker->factors + member * worker->most_rows;
        if (decodes) run_stack(network, &network->decoder, &worker->pass, offset);
        else encode(network, &worker->pass, offset);
        offset += network->kept_vectors;
    }
    worker->pass.count = 0;
}

// Its source waits in the pass until that is full or is run.
static int admit(Worker *worker, const Entry *entry) {
    if (!reserve(&worker->nodes, entry->source_length + 1)) return 0;
    Sentence *sentence = worker->sentences + worker->count++;
    begin_sentence(worker->request, sentence, entry, &worker->nodes);
    worker->tokens += entry->source_length;
    Pass *pass = &worker->pass;
    if (pass->count + entry->source_length > worker->most_rows) run_members(worker, 0);
    for (int at = 0; at < entry->source_length; at++)
        pass->rows[pass->count++] =
            (Row){worker->request->tokens[entry->source + at], at, sentence->source_path, NULL, entry->source_length};
    return 1;
}

static void add_row(Worker *worker, const Sentence *sentence, const Node *node, Kept **path) {
    worker->pass.rows[worker->pass.count++] = (Row){
        node->token, node->position, path, sentence->source_path, node->position + 1, sentence->entry->source_length};
}

// A few rows at a time, so that their logits are still in the cache when they are read.
static void score_rows(Worker *worker, int rows) {
    const Request *request = worker->request;
    const int64_t stride = worker->logit_vectors | 1;
    Sentence *sentence = worker->sentences;
    int turns = (rows + worker->logit_rows - 1) / worker->logit_rows;
    for (int first = 0, parent = 0, count; first < rows; first += count, turns--) {
        count = (rows - first + turns - 1) / turns;
        for (int64_t member = 0; member < request->members; member++) {
            const Factor *factors = worker->factors + member * worker->most_rows + first;
            const Matrix *output = &request->networks[member].output;
            multiply(&worker->pass, &(Product){output, factors, count, worker->logits, stride, member > 0});
        }
        for (int row = 0; row < count; row++) {
            Logits logits = {worker->logits + row * stride, worker->logit_vectors, 1.f / request->members};
            consider(request, sentence, parent, &logits);
            if (++parent == sentence->live_count) sentence++, parent = 0;
        }
    }
}

static int step(Worker *worker) {
    const Request *request = worker->request;
    if (!reserve(&worker->nodes, worker->count * request->beam)) return 0;
    for (Sentence *sentence = worker->sentences; sentence < worker->sentences + worker->count; sentence++) {
        begin_step(request, sentence);
        for (int at = 0; at < sentence->live_count; at++) {
            Kept **path = worker->paths + worker->pass.count * worker->longest_path;
            list_path(sentence->live[at], path);
            add_row(worker, sentence, sentence->live[at], path);
        }
    }
    int rows = worker->pass.count;
    run_members(worker, 1);
    score_rows(worker, rows);
    for (int at = worker->count; at--;)
        if (!end_step(request, worker->sentences + at, &worker->nodes)) {
            Sentence finished = worker->sentences[at];
            worker->tokens -= finished.entry->source_length;
            worker->sentences[at] = worker->sentences[--worker->count];
            worker->sentences[worker->count] = finished;
        }
    return 1;
}
