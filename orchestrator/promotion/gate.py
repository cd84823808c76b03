"""Sets a candidate against a champion: both translate the same sentences, with the engine that would serve them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from orchestrator.tracking.logged_models import dev_sentences
from orchestrator.tracking.model_folders import LocatedModel, locate_model, recorded_model
from orchestrator.tracking.records import Records
from orchestrator.tracking.registry import Registry, kept_directions
from workers.base.directions import Direction, Example
from workers.base.errors import BadInput
from workers.base.home import transduce_home
from workers.base.locations import Location
from workers.base.pair import TextPairs, listed
from workers.dataset.overlap import trained_on
from workers.dataset.prepared import MANIFEST_FILE, PreparedData
from workers.metrics.margins import FEWEST_SENTENCES, TOLERATED_LOSS, Finding, Margin, finding, margins
from workers.models.folder import ModelDescription
from workers.pretrained.cache import is_public
from workers.tasks import task_of

Pair = tuple[str, str]


@dataclass(frozen=True)
class Comparison:
    data: str
    sentences: int
    left_out: int  # as repeats, or as one of the two models was trained on them
    engine: str
    scores: list[Margin]
    finding: Finding

    def __str__(self) -> str:
        left_out = f", without {self.left_out:,} trained on or repeated" if self.left_out else ""
        scores = f"; {self.engine}): {', '.join(map(str, self.scores))}." if self.scores else "): nothing to score."
        return f"On {self.data} ({self.sentences:,} sentences{left_out}{scores}"


@dataclass(frozen=True)
class Verdict:
    refusal: str | None = None
    comparisons: Sequence[Comparison] = ()
    warnings: Sequence[str] = ()

    def lines(self) -> list[str]:
        return [*map(str, self.comparisons), *self.warnings]


class _Contender:
    def __init__(self, model: LocatedModel, engine: str) -> None:
        self.model, self._asked_for = model, engine
        self.engine = engine  # the one that really runs, once it has
        self._outputs: dict[tuple[Direction, Pair], str] = {}

    def outputs(self, pairs: TextPairs, direction: Direction) -> list[str]:
        """Each pair is translated once, and only one model is in memory at a time."""
        if missing := [pair for pair in pairs if (direction, pair) not in self._outputs]:
            from workers.tasks.stored_models import open_model  # waits for PyTorch, and a first version need not

            opened = open_model(self.model.folder, "auto" if self._asked_for == "pytorch" else "cpu", self._asked_for)
            opened, self.engine = opened.towards(*direction), opened.engine_name
            texts = [result.text for result in opened.search([pair[0] for pair in missing], opened.decode)]
            for pair, text in zip(missing, texts, strict=True):
                self._outputs[direction, pair] = task_of(opened.target).as_scored(text, pair[1])
        return [self._outputs[direction, pair] for pair in pairs]


class Gate:
    """For one candidate, which may have to meet one champion after another."""

    def __init__(self, records: Records, candidate: LocatedModel, data: Sequence[Example], engine: str) -> None:
        self._records, self._engine = records, engine
        self._candidate = _Contender(candidate, engine)
        self._data = self.first_test_set = list(data)

    def verdict(self, name: str, version: str) -> Verdict:
        label, candidate = f"{name}/{version}", self._candidate.model
        try:
            champion = recorded_model(self._records, label)
        except BadInput as error:
            return Verdict(f"{label} cannot be compared with. {error}")
        if _what_decides_output(champion.description) == _what_decides_output(candidate.description):
            self.first_test_set = self._data or self._dev_set(champion)
            return Verdict()
        try:
            directions = kept_directions(name, champion.description.directions, candidate.description.directions)
        except BadInput as error:
            return Verdict(str(error))
        own = candidate.description.directions
        data = [Example(*each[:2], own.pick(*each.direction, candidate.name)) for each in self._data]
        offered = {"the given data": data, "its dev set": self._dev_set(candidate)}
        theirs, contender = self._dev_set(champion), _Contender(champion, self._engine)
        judged: list[Direction] = []
        for each in dict.fromkeys(example.direction for example in chain(*offered.values(), theirs)):
            if any(kept.covers(each) for kept in directions) and not any(map(each.means, judged)):
                judged.append(each)
        if data and not any(map(data[0].direction.means, judged)):
            return Verdict(f"The given data is {data[0].direction}, which {name} does not stand for.")
        if not judged:
            return Verdict(f"Neither this model nor {label} has a dev set. Give `promote` a test set as DATA.")
        verdicts, self.first_test_set = [], []
        for direction in judged:
            # Given data is in one direction, and the model's dev set still stands for the others.
            test_sets = dict([(title, pairs) for title, each in offered.items() if (pairs := _in(direction, each))][:1])
            if (pairs := _in(direction, theirs)) and pairs not in test_sets.values():
                test_sets[f"{label}'s dev set"] = pairs
            self.first_test_set += [Example(*pair, direction) for pair in next(iter(test_sets.values()))]
            which = f" for {direction}" if len(directions) > 1 else ""
            verdicts.append(
                self._judged(contender, {title + which: each for title, each in test_sets.items()}, direction)
            )
        if unjudged := [str(kept) for kept in directions if not any(map(kept.covers, judged))]:
            verdicts.append(
                Verdict(warnings=[f"Warning: there are no sentences to compare them in {listed(unjudged)}."])
            )
        return Verdict(
            next(filter(None, (each.refusal for each in verdicts)), None),
            [comparison for each in verdicts for comparison in each.comparisons],
            list(dict.fromkeys(warning for each in verdicts for warning in each.warnings)),
        )

    def _dev_set(self, model: LocatedModel) -> list[Example]:
        if not model.delivery:
            return []
        sentences = dev_sentences(self._records, *Registry(self._records).run_model(model.delivery))
        usual = model.description.directions.first
        return [
            Example(s.source, s.reference, Direction.parse(s.direction) if s.direction else usual) for s in sentences
        ]

    def _judged(self, champion: _Contender, test_sets: dict[str, TextPairs], direction: Direction) -> Verdict:
        """The first test set that is clear decides, but a clear loss on the other takes a clear gain on it."""
        label, target = champion.model.pinned, direction.target
        asked = {pair for pairs in test_sets.values() for pair in pairs}
        known, warnings = [], []
        for title, contender in (("this model", self._candidate), (label, champion)):
            lineage = list(_training_data(self._records, contender.model.description))
            known.append({pair for data in lineage if data for pair in trained_on(data, asked, target)})
            if None in lineage:
                warnings.append(f"Not all that {title} was trained on is at hand, so it may know these sentences.")
        unfair = known[0] | known[1]
        if len(asked - unfair) < FEWEST_SENTENCES and (shared := known[0] & known[1]):
            unfair -= shared
            warnings.append("Warning: too few of these sentences are new, so those that both were trained on count.")
        comparisons = [self._compared(champion, title, pairs, unfair, direction) for title, pairs in test_sets.items()]

        deciding = next((each for each in comparisons if each.finding != "unclear"), None)
        if deciding is None:
            refusal = (
                f"These sentences cannot show that this model is as good as {label}. That takes at least "
                f"{FEWEST_SENTENCES} that are fair to both, and enough to rule out a loss of "
                f"{TOLERATED_LOSS:g} point. Give `promote` a larger test set as DATA."
            )
            return Verdict(refusal, comparisons, warnings)
        if deciding.finding == "worse":
            return Verdict(f"{label} is better than this model on {deciding.data}.", comparisons, warnings)
        for lost in (each for each in comparisons if each.finding == "worse" and each.scores[0].interval[1] < 0):
            loss = f"clearly worse on {lost.data}"
            if deciding.scores[0].interval[0] <= 0:
                refusal = f"This model is {loss}, and not clearly better on {deciding.data}."
                return Verdict(refusal, comparisons, warnings)
            warnings.append(f"Warning: this model is {loss}. To go back: transduce rollback {champion.model.name}")
        return Verdict(None, comparisons, warnings)

    def _compared(
        self, champion: _Contender, title: str, pairs: TextPairs, unfair: set[Pair], direction: Direction
    ) -> Comparison:
        fair = [pair for pair in dict.fromkeys(pairs) if pair not in unfair]
        ours, theirs = self._candidate.outputs(fair, direction), champion.outputs(fair, direction)
        references = [reference for _, reference in fair]
        target = direction.target
        scores = margins(ours, theirs, task_of(target).scorer(references, target)) if fair else []
        engine = " against ".join(dict.fromkeys([self._candidate.engine, champion.engine]))
        return Comparison(title, len(fair), len(pairs) - len(fair), engine, scores, finding(scores, len(fair)))


def _in(direction: Direction, examples: Sequence[Example]) -> TextPairs:
    return [example[:2] for example in examples if example.direction.means(direction)]


def _what_decides_output(model: ModelDescription) -> ModelDescription:
    return model.model_copy(update={"origin": {}, "ancestor": None})


def _training_data(records: Records, model: ModelDescription) -> Iterator[PreparedData | None]:
    """The model's, then that of each model that it was fine-tuned from. None for what cannot be found."""
    passed = set()
    # A parent's folder may hold another model by now, even a descendant.
    while model.weights_sha256 not in passed:
        passed.add(model.weights_sha256)
        yield _prepared(records, model)
        if not model.origin.get("parent"):
            return
        if is_public(str(model.origin["parent"])):  # what it was trained on cannot be known
            break
        try:
            model = locate_model(str(model.origin["parent"])).description
        except (BadInput, OSError):
            break
    yield None


def _prepared(records: Records, model: ModelDescription) -> PreparedData | None:
    """Prepared data is named after its content, so any copy will do."""
    storages = [str(transduce_home())]
    with suppress(BadInput):
        run = records.get(str(model.origin.get("run_id")))
        storages += filter(None, [records.job_of(run).state.storage])
    for storage in storages:
        place = Location(storage) / "prepared" / str(model.origin.get("data_hash"))
        with suppress(BadInput, OSError):
            if (place / MANIFEST_FILE).exists():
                return PreparedData.at(place)
    return None
