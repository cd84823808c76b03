"""What `source: auto` stands for, and what `/detect` answers."""

from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.serving.replica.served_models import ServedModel, offer
from workers.base.directions import UNSTATED, Direction
from workers.base.errors import BadInput
from workers.base.language import Language
from workers.text.detection import Guess, Reading, is_known

MAX_GUESSES = 3
MIN_OTHER_CONFIDENCE = 5
# Below this, a model that reads any language is not told one, which would change how numbers and sentences are read.
MIN_STATED_CONFIDENCE = 50


class Sources(NamedTuple):
    """The languages from which a request could be answered, as the models spell them."""

    tags: Sequence[str]
    offer: str  # for refusals

    @staticmethod
    def of(directions: Sequence[Direction], models: Sequence[ServedModel]) -> "Sources":
        return Sources(list(dict.fromkeys(direction.source for direction in directions)), offer(models))

    def of_whole(self, prose: str) -> Guess:
        """Doubtful text goes to the likeliest."""
        reading, stated = Reading(prose), [tag for tag in self.tags if tag != UNSTATED]
        if UNSTATED in self.tags:
            best = next(iter(reading.guesses(stated)), Guess(self.tags[0], 0))
            return best if best.language in stated or best.confidence >= MIN_STATED_CONFIDENCE else Guess(UNSTATED, 0)
        unknown = [tag for tag in stated if not is_known(tag)]
        if not (found := reading.foreign_language(stated)):
            if len(unknown) == len(stated) and len({*map(Language.of, stated)}) > 1:
                raise BadInput(f"These languages cannot be detected, so give the source. {self.offer}")
            return reading.likeliest(stated)
        if unknown:
            raise BadInput(
                f"The text reads as {_named(found)}, but {_named(unknown[0])} cannot be detected. "
                f"Give the source. {self.offer}"
            )
        raise BadInput(
            f"The text is in {_named(found)}, from which no served model translates as asked. "
            f"If it is not, give the source. {self.offer}"
        )

    def of_items(self, items: Sequence[str]) -> Guess:
        """Short items are judged by their neighbours. All get one source, so none may clearly be in another."""
        guess = self.of_whole(" ".join(items))
        for number, prose in enumerate(items if len(items) > 1 and UNSTATED not in self.tags else [], 1):
            if found := Reading(prose).foreign_language([guess.language]):
                raise BadInput(
                    f"Item {number} of q is in {_named(found)}, and the list as a whole in {_named(guess.language)}. "
                    "Send each language in a request of its own, or give the source."
                )
        return guess


def detections(prose: str, served: Sequence[str]) -> list[Guess]:
    """Never none, and served or not. A served language has its plain code, unless it is served in several varieties."""
    guesses = Reading(prose).guesses(served) or [Guess(next(iter(served), "und"), 0)]
    shown = [guesses[0], *(each for each in guesses[1:MAX_GUESSES] if each.confidence >= MIN_OTHER_CONFIDENCE)]

    def spelled(tag: str) -> str:
        code = Language.of(tag).code
        varieties = {language for language in map(Language.of, served) if language.code == code}
        return code if len(varieties) == 1 and Language.of(tag).name else tag

    return [each._replace(language=spelled(each.language)) for each in shown]


def _named(tag: str) -> str:
    name = Language.of(tag).name
    return f"{name} ({tag})" if name else tag
