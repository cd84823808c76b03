"""What runs the search. The command line reads `ENGINES`, so importing this package must not wait for PyTorch."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Literal, Protocol, get_args

from model.config import NO_CUE, Cue, SearchConfig
from workers.base.errors import BadInput

if TYPE_CHECKING:
    from model.search.beam import Hypothesis
    from model.transformer import Transformer
    from workers.tokenizers.subwords import Tokenizer

EngineName = Literal["auto", "pytorch", "ctranslate2", "ctranslate2-int8"]
ENGINES: tuple[str, ...] = get_args(EngineName)


class Engine(Protocol):
    name: str  # of the engine that really runs, so never "auto"
    notice: str | None  # why it is not the one that was asked for

    def search(
        self,
        sources: Sequence[list[int]],
        limits: Sequence[int],
        config: SearchConfig,
        n_best: int,
        batch_size: int,
        prefixes: Sequence[list[int]] | None = None,
        banned: Collection[int] = (),
        cue: Cue = NO_CUE,
    ) -> list[list["Hypothesis"]]:
        """Each source's best hypotheses, best first. Sources come without the end symbol, in any order.

        A hypothesis begins with its source's prefix, which counts towards its probability and its limit.
        After it come none of the `banned` tokens. The cue counts towards nothing, and is in no hypothesis.
        """


def check_engine(name: str) -> None:
    if name not in ENGINES:
        raise BadInput(f"There is no engine {name!r}. Use {', '.join(ENGINES)}.")


def open_engine(name: str, model: str, network: "Transformer", tokenizer: "Tokenizer") -> Engine:
    """On the network's device, with as many threads as PyTorch has. `model` is its name in a notice."""
    from workers.engines.pytorch import TorchEngine

    check_engine(name)
    if name == "auto":
        name = "ctranslate2-int8" if network.embedding.weight.device.type == "cpu" else "pytorch"
    if name == "pytorch":
        return TorchEngine(network, tokenizer)
    try:
        from workers.engines.ctranslate import CTranslate2Engine

        return CTranslate2Engine(name, network, tokenizer)
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        return TorchEngine(network, tokenizer, f"PyTorch runs {model} in place of {name}: {str(error).rstrip('.')}.")
