"""The arguments that a translator and a parser take alike."""

from collections.abc import Sequence
from dataclasses import replace

from model.config import SearchConfig
from workers.base.errors import BadInput
from workers.text.strings import check_string


def as_list(texts: str | Sequence[str]) -> list[str]:
    listed = [texts] if isinstance(texts, str) else list(texts)
    for index, text in enumerate(listed):
        check_string(f"Text {index}", text)
    return listed


def search_config(own: SearchConfig, beam: int | None, alpha: float | None) -> SearchConfig:
    """The model's own settings, but for those given."""
    try:
        config = own if beam is None else replace(own, beam=beam)
        return config if alpha is None else replace(config, alpha=alpha)
    except ValueError as error:
        raise BadInput(f"{error}.") from error


def check_search(config: SearchConfig, n_best: int, batch_size: int) -> None:
    if not 1 <= n_best <= config.beam:
        raise BadInput(f"A beam of {config.beam} gives 1 to {config.beam} best results, not {n_best}.")
    if batch_size < 1:
        raise BadInput(f"The batch size must be at least 1, not {batch_size}.")
