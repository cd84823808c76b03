"""Sets a candidate against a champion: both translate the same sentences, with the engine that would serve them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from orchestrator.tracking.logged_models import dev_sentences, languages_of
from orchestrator.tracking.model_folders import LocatedModel, locate_model, recorded_model
from orchestrator.tracking.records import Records
from orchestrator.tracking.registry import Registry, check_same_languages
from workers.base.errors import BadInput
from workers.base.home import transduce_home
from workers.base.locations import Location
from workers.base.pair import TextPairs
from workers.dataset.overlap import trained_on
from workers.dataset.prepared import MANIFEST_FILE, PreparedData
from workers.metrics.margins import FEWEST_SENTENCES, TOLERATED_LOSS, Finding, Margin, finding, margins
from workers.models.folder import ModelDescription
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
        self._outputs: dict[Pair, str] = {}

    def outputs(self, pairs: TextPairs) -> list[str]:
        """Each pair is translated once, and only one model is in memory at a time."""
        if missing := [pair for pair in pairs if pair not in self._outputs]:
            from workers.tasks.stored_models import open_model  # waits for PyTorch, and a first version need not

            opened = open_model(self.model.folder, "auto" if self._asked_for == "pytorch" else "cpu", self._asked_for)
            self.engine = opened.engine_name
            texts = [result.text for result in opened.search([pair[0] for pair in missing], opened.decode)]
            for pair, text in zip(missing, texts, strict=True):
                self._outputs[pair] = task_of(opened.target).as_scored(text, pair[1])
        return [self._outputs[pair] for pair in pairs]


class Gate:
    """For one candidate, which may have to meet one champion after another."""

    def __init__(self, records: Records, candidate: LocatedModel, data: TextPairs, engine: str) -> None:
        self._records, self._engine = records, engine
        self._candidate = _Contender(candidate, engine)
        self._data = self.first_test_set = data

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
            check_same_languages(name, languages_of(champion.description), languages_of(candidate.description))
        except BadInput as error:
            return Verdict(str(error))
        test_sets = {"the given data": self._data} if self._data else {"its dev set": self._dev_set(candidate)}
        if (theirs := self._dev_set(champion)) not in test_sets.values():
            test_sets[f"{label}'s dev set"] = theirs
        test_sets = {title: pairs for title, pairs in test_sets.items() if pairs}
        if not test_sets:
            return Verdict(f"Neither this model nor {label} has a dev set. Give `promote` a test set as DATA.")
        self.first_test_set = next(iter(test_sets.values()))
        return self._judged(_Contender(champion, self._engine), test_sets)

    def _dev_set(self, model: LocatedModel) -> TextPairs:
        if not model.delivery:
            return []
        sentences = dev_sentences(self._records, *Registry(self._records).run_model(model.delivery))
        return [(sentence.source, sentence.reference) for sentence in sentences]

    def _judged(self, champion: _Contender, test_sets: dict[str, TextPairs]) -> Verdict:
        """The first test set that is clear decides, but a clear loss on the other takes a clear gain on it."""
        label, target = champion.model.pinned, champion.model.description.target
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
        comparisons = [self._compared(champion, title, pairs, unfair) for title, pairs in test_sets.items()]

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

    def _compared(self, champion: _Contender, title: str, pairs: TextPairs, unfair: set[Pair]) -> Comparison:
        fair = [pair for pair in dict.fromkeys(pairs) if pair not in unfair]
        ours, theirs = self._candidate.outputs(fair), champion.outputs(fair)
        references = [reference for _, reference in fair]
        target = champion.model.description.target
        scores = margins(ours, theirs, task_of(target).scorer(references, target)) if fair else []
        engine = " against ".join(dict.fromkeys([self._candidate.engine, champion.engine]))
        return Comparison(title, len(fair), len(pairs) - len(fair), engine, scores, finding(scores, len(fair)))


def _what_decides_output(model: ModelDescription) -> ModelDescription:
    return model.model_copy(update={"origin": {}})


def _training_data(records: Records, model: ModelDescription) -> Iterator[PreparedData | None]:
    """The model's, then that of each model that it was fine-tuned from. None for what cannot be found."""
    passed = set()
    # A parent's folder may hold another model by now, even a descendant.
    while model.weights_sha256 not in passed:
        passed.add(model.weights_sha256)
        yield _prepared(records, model)
        if not model.origin.get("parent"):
            return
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
