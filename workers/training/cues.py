"""Chooses the tokens that will tell a network each of a job's directions."""

from collections.abc import Sequence

from model.config import NO_CUE, Cue
from workers.base.directions import UNSTATED, Direction, Directions
from workers.base.language import Language
from workers.tokenizers.subwords import Tokenizer


def directions_to_train(wanted: Sequence[Direction], tokenizer: Tokenizer, parent: Directions | None) -> Directions:
    """A parent's cue is kept. For a direction that it lacks, the vocabulary's tag serves, or else T5's words."""
    cues: dict[Direction, Cue] = {}
    is_used_to_cues = parent is not None and parent.cue(parent.first) != NO_CUE
    for direction in wanted:
        if parent and translates(parent, direction):
            cues[direction] = parent.cue(direction)
        elif direction.target in tokenizer.target_tags:
            cues[direction] = Cue((tokenizer.target_tags[direction.target],))
        elif is_used_to_cues or len({each.target for each in wanted}) > 1:
            cues[direction] = Cue(_spelled(direction, tokenizer))
        else:
            cues[direction] = NO_CUE
        # A parent has the same cue for de-AT as for de-DE.
        if any(cue == cues[direction] and each.target != direction.target for each, cue in cues.items()):
            cues[direction] = Cue(_spelled(direction, tokenizer), cues[direction].target)
    return Directions.cued(cues)


def translates(model: Directions, direction: Direction) -> bool:
    return any(each.target != UNSTATED for each in model.fitting(*direction))


def _spelled(direction: Direction, tokenizer: Tokenizer) -> tuple[int, ...]:
    return tuple(tokenizer.encode(f"translate {_name(direction.source)} to {_name(direction.target)}:"))


def _name(tag: str) -> str:
    language = Language.of(tag)
    return " ".join([language.name, *sorted(language.details)]) if language.name else tag
