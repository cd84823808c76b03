"""Learning-rate schedules. Steps count from 1."""

# The share of a run after which the linear schedule starts to fall.
DECAY_FROM = 0.4


def paper_peak_rate(d_model: int, warmup: int) -> float:
    return float((d_model * warmup) ** -0.5)


def fine_tuning_rate(d_model: int, has_large_weights: bool) -> float:
    """Adam's steps do not grow with the weights. T5's are several times the others', as Adafactor made them."""
    return (0.25 if has_large_weights else 0.04) / d_model


def inverse_sqrt_rate(step: int, peak: float, warmup: int) -> float:
    """With `paper_peak_rate` this is §5.3: d_model^-0.5 * min(step^-0.5, step * warmup^-1.5)."""
    return peak * min(step / warmup, float((warmup / step) ** 0.5))


def linear_rate(step: int, peak: float, warmup: int, progress: float) -> float:
    """Warms up, holds, then falls to zero as `progress`, the share of the run before this step, reaches 1."""
    return peak * max(0.0, min(step / warmup, 1.0, (1 - progress) / (1 - DECAY_FROM)))
