// From one hypothesis's logits to the tokens that may follow it. The logits are filled up with -inf to whole panels.

typedef struct {
    Floats *values;
    int64_t vectors;
    float scale;  // an ensemble's values are the sum of its members', and stand for their mean
    float top, log_total;
} Logits;

typedef struct {
    float total;  // the log-probability of the whole hypothesis
    int32_t parent, token;
} Extension;

// The best so far, best first.
typedef struct {
    Extension *best;
    int count, room;
    float floor;  // what an extension must exceed
} Shortlist;

static float largest_logit(const Logits *logits) {
    Floats tops[PANEL_VECTORS];
    UNROLLED for (int part = 0; part < PANEL_VECTORS; part++) tops[part] = all(-INFINITY);
    for (int64_t at = 0; at < logits->vectors; at += PANEL_VECTORS)
        UNROLLED for (int part = 0; part < PANEL_VECTORS; part++) tops[part] = larger(tops[part], logits->values[at + part]);
    UNROLLED for (int part = 1; part < PANEL_VECTORS; part++) tops[0] = larger(tops[0], tops[part]);
    return largest_of(tops[0]);
}

static void normalise_logits(Logits *logits) {
    const float top = logits->top = largest_logit(logits), rate = logits->scale * (float)M_LOG2E;
    Floats totals = all(0);
    for (int64_t at = 0; at < logits->vectors; at++) totals += power_of_two((logits->values[at] - top) * rate);
    logits->log_total = logf(total_of(totals));
}

INLINE float *logit_of(const Logits *logits, int64_t token) { return (float *)logits->values + token; }

INLINE float log_probability(const Logits *logits, int64_t token) {
    return (*logit_of(logits, token) - logits->top) * logits->scale - logits->log_total;
}

static void offer_extension(Shortlist *list, Extension new) {
    if (!(new.total > list->floor)) return;
    int at = list->count < list->room ? list->count++ : list->count - 1;
    for (; at && list->best[at - 1].total < new.total; at--) list->best[at] = list->best[at - 1];
    list->best[at] = new;
    if (list->count == list->room) list->floor = list->best[list->count - 1].total;
}

static void offer_likeliest(Shortlist *list, const Logits *logits, float total, int parent) {
    // A little low, so that rounding hides nothing from the exact test.
    const float lift = logits->log_total - total - 1e-3f, scale = 1 / logits->scale;
    float needed = (list->floor + lift) * scale + logits->top;
    for (int64_t panel = 0; panel < logits->vectors; panel += PANEL_VECTORS) {
        Floats top = logits->values[panel];
        UNROLLED for (int part = 1; part < PANEL_VECTORS; part++) top = larger(top, logits->values[panel + part]);
        if (!above(top, needed)) continue;
        for (int64_t at = panel; at < panel + PANEL_VECTORS; at++) {
            for (unsigned lanes = above(logits->values[at], needed); lanes; lanes &= lanes - 1) {
                int token = at * LANES + __builtin_ctz(lanes);
                offer_extension(list, (Extension){total + log_probability(logits, token), parent, token});
            }
            needed = (list->floor + lift) * scale + logits->top;
        }
    }
}

// The token at which the running sum of probabilities passes `draw`, a number from 0 up to 1.
static int drawn_token(const Logits *logits, float temperature, double draw) {
    const float top = largest_logit(logits), rate = logits->scale * (float)M_LOG2E / temperature;
    double left = 0;
    for (int64_t at = 0; at < logits->vectors; at++) left += total_of(power_of_two((logits->values[at] - top) * rate));
    left *= draw;
    for (int64_t at = 0; at < logits->vectors; at++) {
        Floats weights = power_of_two((logits->values[at] - top) * rate);
        float total = total_of(weights);
        if (total <= left) left -= total;
        else
            for (int lane = 0; lane < LANES; lane++)
                if ((left -= weights[lane]) < 0 && logits->values[at][lane] > -INFINITY) return at * LANES + lane;
    }
    // Rounding has carried the draw past the end.
    int token = logits->vectors * LANES - 1;
    while (token && *logit_of(logits, token) != top) token--;
    return token;
}
