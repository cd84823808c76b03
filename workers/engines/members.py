"""The networks that an engine runs: one, or an ensemble's. A stored one becomes a `Transformer` only when asked."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Protocol

from model.config import TransformerConfig

if TYPE_CHECKING:
    import numpy as np

    from model.transformer import Transformer


class Member(Protocol):
    config: TransformerConfig
    device: str  # as PyTorch writes it
    weights_sha256: str | None  # if it is stored

    @property
    def network(self) -> "Transformer":
        """In evaluation mode."""

    @property
    def names(self) -> Collection[str]: ...

    def array(self, name: str) -> "np.ndarray":
        """One of the weights, in float32. It may be the network's own memory."""


class LiveNetwork:
    """A `Member` that is a `Transformer` already."""

    weights_sha256: str | None = None

    def __init__(self, network: "Transformer") -> None:
        self.network, self.config, self._weights = network.eval(), network.config, network.state_dict()
        self.device, self.names = str(network.embedding.weight.device), list(self._weights)

    def array(self, name: str) -> "np.ndarray":
        return self._weights[name].float().cpu().numpy()
