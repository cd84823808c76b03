"""The mathematics of "Attention Is All You Need". The public names are `Transformer` and `TransformerConfig`.

Section numbers (§) are the paper's. Shapes are batch-first, and a mask is True where attention is allowed.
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
