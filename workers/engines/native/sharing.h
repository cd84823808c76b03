// A thread that has no sentence left takes panels of the others' products. So a lone sentence uses every core.
// Nobody waits for a thread that has taken nothing, as they would at a barrier on a busy machine.

#include <sched.h>
#include <stdatomic.h>

// Less than this is done sooner than another core hears of it.
#define SHARE_BYTES 65536
#define SPINS_BEFORE_YIELDING 64

typedef struct {
    _Alignas(64) atomic_int unclaimed;
    atomic_int unfinished;
    const Product *product;
    int64_t shares, panels;  // panels in a share
} Offer;

static void pause_briefly(unsigned *spins) {
    if (++*spins % SPINS_BEFORE_YIELDING) _mm_pause();
    else sched_yield();
}

// The product stays as it is until each claimed share is finished.
static int take_share(Offer *offer) {
    int left = offer->unclaimed;
    if (!left || !atomic_compare_exchange_strong(&offer->unclaimed, &left, left - 1)) return left;
    int64_t first = (offer->shares - left) * offer->panels;
    multiply_panels(offer->product, first, MIN(first + offer->panels, offer->product->matrix->panels));
    offer->unfinished--;
    return 1;
}

static void multiply_with_help(const Product *product, Offer *offer, int helpers) {
    const Matrix *matrix = product->matrix;
    int64_t panels = MAX(SHARE_BYTES / (matrix->depth * PANEL * 4), matrix->panels / (4 * (helpers + 1)));
    if (!helpers || panels >= matrix->panels) {
        multiply_panels(product, 0, matrix->panels);
        return;
    }
    offer->product = product;
    offer->panels = MAX(1, panels);
    offer->shares = (matrix->panels + offer->panels - 1) / offer->panels;
    offer->unfinished = offer->shares;
    offer->unclaimed = offer->shares;
    while (take_share(offer)) continue;
    for (unsigned spins = 0; offer->unfinished;) pause_briefly(&spins);
}
