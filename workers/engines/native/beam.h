// One sentence's search, by the rules of model/search/beam.py.

#define FORCED_FLOOR -1e4f

// Where a sentence's parts begin in the request's arrays, and their lengths.
typedef struct {
    int64_t source, source_length, prefix, prefix_length, limit, output;
} Entry;

typedef struct {
    const Network *networks;
    const Entry *entries;
    const int32_t *tokens;   // the sources and the prefixes
    const int32_t *opening;  // the start symbol and the cue, whose probability counts for nothing
    const int32_t *banned;
    const double *draws;  // one for each place in the outputs
    int32_t *outputs;     // [n_best, limit] for each sentence
    int32_t *lengths;     // [sentences, n_best], where -1 marks an unused place
    double *totals;       // [sentences, n_best]
    int64_t members, sentences, opening_length, banned_count, end, beam, n_best;
    int64_t threads, most_sentences, most_tokens;  // the last two are for one thread at one time
    int64_t takes_help;
    double alpha, temperature;
} Request;

typedef struct {
    const Entry *entry;
    Node *source;
    Kept **source_path;
    Node **live, **next;
    float *totals;
    int live_count, length;  // the length of the outputs, which is negative during the opening
    Shortlist shortlist;
    double to_beat, penalty_at_limit;
    int worst;  // the place of the finished hypothesis that would give way
} Sentence;

static double length_penalty(const Request *request, int64_t length) {
    return pow((5. + length) / 6, request->alpha);
}

static void begin_sentence(const Request *request, Sentence *sentence, const Entry *entry, Nodes *nodes) {
    sentence->entry = entry;
    sentence->source = chain_of(nodes, request->tokens + entry->source, entry->source_length);
    list_path(sentence->source, sentence->source_path);
    sentence->live[0] = child_of(nodes, NULL, request->opening[0]);
    sentence->totals[0] = 0, sentence->live_count = 1, sentence->length = 1 - request->opening_length;
    sentence->to_beat = -INFINITY, sentence->worst = 0;
    sentence->penalty_at_limit = length_penalty(request, entry->limit + 1);
}

// Twice the beam leaves a full beam alive even if every hypothesis can end. A beam of one is greedy search.
INLINE int shortlist_room(const Request *request) { return request->beam > 1 ? 2 * request->beam : 1; }

static void begin_step(const Request *request, Sentence *sentence) {
    // What could not win even by losing nothing more can take no place from one that could.
    float hopeless = nextafterf(sentence->to_beat * sentence->penalty_at_limit, -INFINITY);
    sentence->shortlist = (Shortlist){sentence->shortlist.best, 0, shortlist_room(request), hopeless};
}

// The hypotheses come best first.
static void consider(const Request *request, Sentence *sentence, int parent, Logits *logits) {
    const Entry *entry = sentence->entry;
    Shortlist *list = &sentence->shortlist;
    const float total = sentence->totals[parent];
    const int length = sentence->length;
    if (length < 0) {
        offer_extension(list, (Extension){0, parent, request->opening[request->opening_length + length]});
        return;
    }
    if (!(total > list->floor)) return;
    normalise_logits(logits);
    if (length < entry->prefix_length || length == entry->limit) {
        int token = length < entry->prefix_length ? request->tokens[entry->prefix + length] : request->end;
        offer_extension(list, (Extension){total + MAX(FORCED_FLOOR, log_probability(logits, token)), parent, token});
        return;
    }
    for (int64_t at = 0; at < request->banned_count; at++) *logit_of(logits, request->banned[at]) = -INFINITY;
    if (!length) *logit_of(logits, request->end) = -INFINITY;  // an empty output would pass for a blank line
    if (request->temperature) {
        int token = drawn_token(logits, request->temperature, request->draws[entry->output + length]);
        offer_extension(list, (Extension){total + log_probability(logits, token), parent, token});
    } else
        offer_likeliest(list, logits, total, parent);
}

static void finish_hypothesis(const Request *request, Sentence *sentence, const Node *last, float total) {
    if (!(total / length_penalty(request, sentence->length + 1) > sentence->to_beat)) return;
    const Entry *entry = sentence->entry;
    int32_t *lengths = request->lengths + (entry - request->entries) * request->n_best;
    double *totals = request->totals + (entry - request->entries) * request->n_best;
    int32_t *output = request->outputs + entry->output + sentence->worst * entry->limit;
    for (int at = sentence->length; at--; last = last->parent) output[at] = last->token;
    lengths[sentence->worst] = sentence->length, totals[sentence->worst] = total;
    sentence->to_beat = INFINITY;
    for (int place = 0; place < request->n_best; place++) {
        double score = lengths[place] < 0 ? -INFINITY : totals[place] / length_penalty(request, lengths[place] + 1);
        if (score < sentence->to_beat) sentence->to_beat = score, sentence->worst = place;
    }
}

// Says whether the search goes on.
static int end_step(const Request *request, Sentence *sentence, Nodes *nodes) {
    const Extension *best = sentence->shortlist.best, *past = best + sentence->shortlist.count;
    const int end = sentence->length < 0 ? -1 : request->end;
    for (const Extension *each = best; each < past; each++)
        if (each->token == end) finish_hypothesis(request, sentence, sentence->live[each->parent], each->total);
    int count = 0;
    for (const Extension *each = best; each < past && count < request->beam; each++)
        if (each->token != end && each->total / sentence->penalty_at_limit > sentence->to_beat) {
            sentence->next[count] = child_of(nodes, sentence->live[each->parent], each->token);
            sentence->totals[count++] = each->total;
        }
    for (int at = 0; at < sentence->live_count; at++) release(nodes, sentence->live[at]);
    memcpy(sentence->live, sentence->next, count * sizeof *sentence->live);
    sentence->live_count = count, sentence->length++;
    if (!count) release(nodes, sentence->source);
    return count;
}
