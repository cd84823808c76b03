"""The shape of the network and the settings of the search. Defaults are the paper's base model."""

import math
from dataclasses import dataclass, fields
from typing import Annotated, Literal, get_args, get_origin

MAX_BEAM = 1024
MAX_ALPHA = 10
MIN_TEMPERATURE, MAX_TEMPERATURE = 0.01, 10
# Leaves the weights' shapes and meaning alone, so a fine-tuned model may differ from its parent in it.
Regularisation = Annotated[float, "inherited"]


class BadKey(ValueError):
    """Raised with a key of the section that is being checked, and the rest of a sentence about it."""

    def __str__(self) -> str:
        return " ".join(self.args)


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The `model` section of a job: everything but the vocabulary, which the data decides."""

    encoder_layers: int = 6
    """The number of layers in the encoder."""
    decoder_layers: int = 6
    """The number of layers in the decoder."""
    d_model: int = 512
    """The width of the embeddings, and of each layer's output."""
    d_ff: int = 2048
    """The inner width of the feed-forward networks."""
    heads: int = 8
    """The number of attention heads."""
    d_k: int | None = None
    """The size of a head's queries and keys. By default, `d_model / heads`."""
    d_v: int | None = None
    """The size of a head's values. By default, `d_model / heads`."""
    dropout: Regularisation = 0.1
    """The dropout rate on each sub-layer's output, and on the sums of embeddings and positions."""
    attention_dropout: Regularisation = 0.0
    """The dropout rate on attention weights."""
    attention: Literal["scaled_dot", "dot", "additive"] = "scaled_dot"
    """How a query is compared with a key: the three ways of §3.2.1."""
    attention_window: int | None = None
    """Limits self-attention to this many positions on either side (§4)."""
    norm: Literal["post", "pre"] = "post"
    """Whether layer norm comes after or before each sub-layer. `pre` adds a final norm to each stack."""
    positions: Literal["sinusoidal", "learned", "fairseq", "relative"] = "sinusoidal"
    """`learned` gives each stack a table. `fairseq` is M2M-100's sinusoids, and `relative` T5's bias by distance."""
    max_positions: int = 1024
    """The rows in a learned table of positions. Sinusoids have no limit."""
    branch_gain: float = 1.0
    """Scales the starting values of each sub-layer's last matrix. The paper's code has 1."""
    guide: Literal["none", "next_word", "open_phrase"] = "none"
    """What a parser's decoder is told of its place in the sentence and the tree. The paper's is told nothing."""
    # How public models depart from the paper.
    activation: Literal["relu", "swish", "gelu", "gated_gelu"] = "relu"
    """What the feed-forward networks apply between their two layers. `gated_gelu` is T5 1.1's."""
    norm_kind: Literal["layer", "rms"] = "layer"
    """`rms` only rescales, as T5 does: it takes no mean away and adds no bias."""
    norm_epsilon: float = 1e-6
    """Is added to the variance in a norm. The paper gives none, and this is its code's."""
    biases: bool = True
    """Whether the layers' projections add a bias."""
    tied_output: bool = True
    """Whether the embedding matrix also scores the output (§3.4)."""
    output_bias: bool = False
    """Whether each token's score has a bias, as in Marian."""
    relative_buckets: int = 32
    """How many classes of distance relative positions tell apart."""
    relative_distance: int = 128
    """All distances from this one on share the last class."""

    def __post_init__(self) -> None:
        for name in ("encoder_layers", "decoder_layers", "d_model", "d_ff", "heads", "d_k", "d_v", "attention_window"):
            size = getattr(self, name)
            if size is not None and size < 1:
                raise BadKey(name, f"must be at least 1, not {size}")
        if self.max_positions < 8:
            raise BadKey("max_positions", f"must be at least 8, not {self.max_positions}")
        if not 0 < self.branch_gain <= 10:
            raise BadKey("branch_gain", f"must be above 0 and at most 10, not {self.branch_gain}")
        if not 0 < self.norm_epsilon < 1:
            raise BadKey("norm_epsilon", f"must be above 0 and below 1, not {self.norm_epsilon}")
        if not 4 <= self.relative_buckets < 2 * self.relative_distance:
            raise BadKey("relative_buckets", "must be at least 4, and below twice relative_distance")
        if self.positions == "relative" and self.attention_window:
            raise BadKey("attention_window", "cannot be combined with relative positions")
        for name in ("dropout", "attention_dropout"):
            if not 0 <= getattr(self, name) < 1:
                raise BadKey(name, f"must be at least 0 and below 1, not {getattr(self, name)}")
        for field in fields(self):
            choices = get_args(field.type) if get_origin(field.type) is Literal else None
            if choices and getattr(self, field.name) not in choices:
                raise BadKey(field.name, f"must be one of {', '.join(choices)}, not {getattr(self, field.name)!r}")
        if self.d_model % self.heads and None in (self.d_k, self.d_v):
            raise BadKey(
                "heads", f"({self.heads}) does not divide d_model ({self.d_model}); change one, or set both d_k and d_v"
            )

    @property
    def key_size(self) -> int:
        return self.d_k or self.d_model // self.heads

    @property
    def value_size(self) -> int:
        return self.d_v or self.d_model // self.heads

    @property
    def expanded_width(self) -> int:
        """What a feed-forward network's first layer puts out. A gate doubles it."""
        return 2 * self.d_ff if self.activation == "gated_gelu" else self.d_ff

    @property
    def position_limit(self) -> int | None:
        """The longest sequence that can be embedded, its end or start symbol included."""
        return self.max_positions if self.positions == "learned" else None


@dataclass(frozen=True, kw_only=True)
class TransformerConfig(Architecture):
    vocab_size: int
    output_size: int | None = None  # a parser writes only the first so many symbols

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.vocab_size < 2:
            raise BadKey("vocab_size", f"must be at least 2, not {self.vocab_size}")
        if not 2 <= self.outputs <= self.vocab_size:
            raise BadKey("output_size", f"must be between 2 and vocab_size, not {self.output_size}")

    @property
    def outputs(self) -> int:
        return self.vocab_size if self.output_size is None else self.output_size

    @property
    def parameter_count(self) -> int:
        d = self.d_model
        keys, values = self.heads * self.key_size, self.heads * self.value_size
        bias = int(self.biases)
        attention = (d + bias) * (2 * keys + values) + (values + bias) * d
        attention += keys if self.attention == "additive" else 0
        feed_forward = (d + bias) * self.expanded_width + (self.d_ff + bias) * d
        norm = 2 * d if self.norm_kind == "layer" else d
        return (
            self.vocab_size * d
            + self.encoder_layers * (attention + feed_forward + 2 * norm)
            + self.decoder_layers * (2 * attention + feed_forward + 3 * norm)
            + (2 * norm if self.norm == "pre" else 0)
            + 2 * (self.position_limit or 0) * d
            + (2 * self.relative_buckets * self.heads if self.positions == "relative" else 0)
            + self.outputs * ((0 if self.tied_output else d) + self.output_bias)
            + (3 * (d + 1) * d if self.guide == "open_phrase" else 0)
        )

    def training_flops(self, source_length: float, target_length: float) -> float:
        """Of the matrix products for one sentence pair: 2 a multiply-add, and twice as many again going backward."""
        d, n, m = self.d_model, source_length, target_length
        widths = self.heads * (self.key_size + self.value_size)

        reach = 2 * self.attention_window + 1 if self.attention_window else math.inf

        def attention(queries: float, keys: float, seen: float = math.inf) -> float:
            return (queries + keys) * d * widths + queries * min(keys, seen) * widths

        feed_forward = d * (self.expanded_width + self.d_ff)
        encoder = attention(n, n, reach) + n * feed_forward
        decoder = attention(m, m, reach) + attention(m, n) + m * feed_forward
        ends = m * d * self.outputs + (3 * n * d * d if self.guide == "open_phrase" else 0)
        return 6 * (self.encoder_layers * encoder + self.decoder_layers * decoder + ends)


@dataclass(frozen=True)
class Cue:
    """The tokens that tell a network of several directions which one is wanted."""

    source: tuple[int, ...] = ()  # before the source's own
    target: tuple[int, ...] = ()  # after the start symbol


NO_CUE = Cue()


@dataclass(frozen=True, kw_only=True)
class SearchConfig:
    """The `decode` section of a job (§6.1)."""

    beam: int = 4
    """The number of hypotheses that the search keeps. 1 is greedy search."""
    alpha: float = 0.6
    """The exponent of the length penalty. A higher one favours longer outputs."""
    extra_length: int = 50
    """An output may have this many subwords more than its input."""
    longest_sentence: int = 512
    """`translate` and the endpoint cut a sentence of more subwords than this at its pauses."""
    temperature: float = 0.0
    """Above 0, each token is drawn at random, and there is no beam. 1 draws by the model's own probabilities."""
    seed: int = 0
    """With the sentence, it decides what is drawn."""

    def __post_init__(self) -> None:
        if not 1 <= self.beam <= MAX_BEAM:
            raise BadKey("beam", f"must be between 1 and {MAX_BEAM}, not {self.beam}")
        # Early stopping is sound only while the penalty grows with length.
        if not 0 <= self.alpha <= MAX_ALPHA:
            raise BadKey("alpha", f"must be between 0 and {MAX_ALPHA}, not {self.alpha}")
        if self.temperature and not MIN_TEMPERATURE <= self.temperature <= MAX_TEMPERATURE:
            raise BadKey(
                "temperature", f"must be 0, or between {MIN_TEMPERATURE} and {MAX_TEMPERATURE}, not {self.temperature}"
            )
        if not 8 <= self.longest_sentence <= 512:
            raise BadKey("longest_sentence", f"must be between 8 and 512, not {self.longest_sentence}")
        if self.extra_length < 0:
            raise BadKey("extra_length", f"must be at least 0, not {self.extra_length}")
