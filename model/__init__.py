"""The mathematics of "Attention Is All You Need". The public names are `Transformer` and `TransformerConfig`.

Section 3 is `transformer`, `layers`, `attention` and `positions`, section 5 is `loss` and `schedule`, and Table 3's
settings are `config`. `kernels` only make these faster, and `search` decodes with them.

Section numbers (§) are the paper's.
Shapes are batch-first, and a mask is True where attention is allowed.
`tokens` is an axis that holds the real tokens of all sentences end to end, with no padding.
"""

from typing import TYPE_CHECKING, Any

from model.config import TransformerConfig

if TYPE_CHECKING:
    from model.transformer import Transformer

__all__ = ["Transformer", "TransformerConfig"]


def __getattr__(name: str) -> Any:
    # Imported late, so that reading a job file does not wait for PyTorch.
    if name == "Transformer":
        from model.transformer import Transformer

        return Transformer
    raise AttributeError(f"module 'model' has no attribute {name!r}")
