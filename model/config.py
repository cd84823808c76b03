"""The shape of the network and the settings of the search. Defaults are the paper's base model."""

from dataclasses import dataclass
from typing import Literal

MAX_BEAM = 1024
MAX_ALPHA = 10


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The `model` section of a job: everything but the vocabulary, which the data decides."""

    encoder_layers: int = 6
    decoder_layers: int = 6
    d_model: int = 512
    d_ff: int = 2048
    heads: int = 8
    d_k: int | None = None
    d_v: int | None = None
    dropout: float = 0.1
    attention_dropout: float = 0.0
    norm: Literal["post", "pre"] = "post"
    positions: Literal["sinusoidal", "learned"] = "sinusoidal"
    max_positions: int = 1024  # rows of a learned table; sinusoids have no limit

    def __post_init__(self) -> None:
        for name in ("encoder_layers", "decoder_layers", "d_model", "d_ff", "heads", "d_k", "d_v"):
            size = getattr(self, name)
            if size is not None and size < 1:
                raise ValueError(f"{name} must be at least 1, not {size}")
        if self.max_positions < 8:
            raise ValueError(f"max_positions must be at least 8, not {self.max_positions}")
        for name in ("dropout", "attention_dropout"):
            if not 0 <= getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 0 and below 1, not {getattr(self, name)}")
        if self.norm not in ("post", "pre"):
            raise ValueError(f"norm must be 'post' or 'pre', not {self.norm!r}")
        if self.positions not in ("sinusoidal", "learned"):
            raise ValueError(f"positions must be 'sinusoidal' or 'learned', not {self.positions!r}")
        if self.d_model % self.heads and None in (self.d_k, self.d_v):
            raise ValueError(
                f"heads ({self.heads}) does not divide d_model ({self.d_model}); change one, or set both d_k and d_v"
            )

    @property
    def key_size(self) -> int:
        return self.d_k or self.d_model // self.heads

    @property
    def value_size(self) -> int:
        return self.d_v or self.d_model // self.heads

    @property
    def position_limit(self) -> int | None:
        """The longest sequence that can be embedded, its end or start symbol included."""
        return self.max_positions if self.positions == "learned" else None


@dataclass(frozen=True, kw_only=True)
class TransformerConfig(Architecture):
    vocab_size: int

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.vocab_size < 2:
            raise ValueError(f"vocab_size must be at least 2, not {self.vocab_size}")

    @property
    def parameter_count(self) -> int:
        d = self.d_model
        keys, values = self.heads * self.key_size, self.heads * self.value_size
        attention = (d + 1) * (2 * keys + values) + (values + 1) * d
        feed_forward = (d + 1) * self.d_ff + (self.d_ff + 1) * d
        norm = 2 * d
        return (
            self.vocab_size * d
            + self.encoder_layers * (attention + feed_forward + 2 * norm)
            + self.decoder_layers * (2 * attention + feed_forward + 3 * norm)
            + (2 * norm if self.norm == "pre" else 0)
            + 2 * (self.position_limit or 0) * d
        )


@dataclass(frozen=True, kw_only=True)
class SearchConfig:
    """The `decode` section of a job (§6.1)."""

    beam: int = 4
    alpha: float = 0.6
    extra_length: int = 50  # an output has at most this many tokens more than its input

    def __post_init__(self) -> None:
        if not 1 <= self.beam <= MAX_BEAM:
            raise ValueError(f"beam must be between 1 and {MAX_BEAM}, not {self.beam}")
        # Early stopping is sound only while the penalty grows with length.
        if not 0 <= self.alpha <= MAX_ALPHA:
            raise ValueError(f"alpha must be between 0 and {MAX_ALPHA}, not {self.alpha}")
        if self.extra_length < 0:
            raise ValueError(f"extra_length must be at least 0, not {self.extra_length}")
