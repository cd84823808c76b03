"""For where the native engine cannot be built: CTranslate2's beam search, held to our rules and our penalty.

CTranslate2 takes one length limit for a whole batch, and its bans change the other tokens' probabilities. Most
sentences come near neither, so a sentence goes through up to three passes, and stops at the first that suits it:

1. In a batch of mixed limits, with no bans.
2. Beside sentences of its own limit, if a neighbour's lower limit cut it short.
3. With the bans or its prefix, if it needs them. The results are then scored afresh.
"""

import math
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ctranslate2

from model.config import NO_CUE, Cue, SearchConfig
from model.search.hypotheses import FORCED_FLOOR, Hypothesis, check_prefix
from workers.engines.conversion import NotConvertible, check_finite, position_rows
from workers.engines.ctranslate_format import convert
from workers.engines.engine import Engine, Found
from workers.engines.length_batches import batches
from workers.engines.members import Member
from workers.engines.pytorch import TorchEngine
from workers.tokenizers.subwords import Tokenizer

# CTranslate2 fills a beam that it cannot use with copies that score about -1e10.
FILLER_SCORE = -1e9


@dataclass
class _Sentence:
    source: list[int]
    limit: int
    prefix: list[int]
    cue: Cue
    # Outputs without the end symbol, and their log-probabilities where the search's are the model's.
    found: dict[tuple[int, ...], float | None] = field(default_factory=dict)


class CTranslate2Engine(Engine):
    def __init__(self, name: str, members: Sequence[Member], tokenizer: Tokenizer, threads: int) -> None:
        super().__init__(members, tokenizer)
        if len(members) > 1:
            raise NotConvertible("CTranslate2 has no ensembles")
        self.name, network = name, members[0].network
        for weight in members[0].names:
            check_finite(members[0].array(weight))
        device, int8 = network.embedding.weight.device, name.endswith("int8")
        with tempfile.TemporaryDirectory(prefix="transduce-") as folder:
            convert(network, tokenizer, Path(folder), int8)
            self._model = ctranslate2.Translator(
                folder,
                device.type,
                device_index=device.index or 0,
                compute_type="int8_float32" if int8 else "float32",
                intra_threads=threads,
            )
        self._reference = TorchEngine(members, tokenizer)
        self._positions = position_rows(network.config)
        self._pieces = [tokenizer.piece(token) for token in range(tokenizer.size)]
        self._ids = {piece: token for token, piece in enumerate(self._pieces)}
        self._end, self._banned = tokenizer.end_id, frozenset(tokenizer.banned_ids)
        # A missing GPU library shows only at the first product, which should fail here and not in a request.
        self._model.score_batch([self._spell([tokenizer.unknown_id])], [self._spell([tokenizer.unknown_id])])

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
    ) -> Found:
        if config.temperature:  # its own sampling depends on the batch
            return self._reference.search(sources, limits, config, n_best, batch_size, prefixes, banned, cue)
        rules = zip(sources, limits, prefixes or [[]] * len(sources), strict=True)
        sentences = [_Sentence([*cue.source, *source], limit, prefix, cue) for source, limit, prefix in rules]
        for sentence in sentences:
            check_prefix(sentence.prefix, sentence.limit)
        # CTranslate2 skips an empty source, and its table of positions has an end.
        fitting = [s for s in sentences if s.source and max(len(s.source), len(cue.target) + s.limit) < self._positions]
        self._search_freely([s for s in fitting if not (s.prefix or banned)], config.beam, batch_size)
        for batch in _of_one_limit([s for s in fitting if not s.found], batch_size, config.beam):
            self._search_with_rules(batch, config.beam, self._banned.union(banned))
        self._score_afresh(fitting, batch_size)
        results = [_ranked(sentence, config.alpha)[:n_best] for sentence in sentences]
        for index, s in enumerate(sentences):
            if not results[index]:
                [results[index]] = self._reference.search(
                    [sources[index]], [s.limit], config, n_best, 1, [s.prefix], banned, cue
                )
        return results

    def _search_freely(self, sentences: list[_Sentence], beam: int, batch_size: int) -> None:
        """The first two passes. Both give a sentence the same result, so the first can be given up at any time."""
        cut: list[_Sentence] = []
        tried = 0
        for indices in batches([len(sentence.source) for sentence in sentences], batch_size, beam):
            batch = [sentences[index] for index in indices]
            mostly_cut = len(cut) > tried / 2
            cut += batch if mostly_cut else self._search_without_rules(batch, beam)
            tried += len(batch)
        for batch in _of_one_limit(cut, batch_size, beam):
            self._search_without_rules(batch, beam)

    def _search_without_rules(self, batch: list[_Sentence], beam: int) -> list[_Sentence]:
        """Keeps the results that break no rule. Returns the sentences that met a limit lower than their own."""
        limit = min(sentence.limit for sentence in batch)
        cut, given = [], len(batch[0].cue.target)
        for sentence, result in zip(batch, self._translate(batch, limit, beam, fewest=0), strict=True):
            if limit < sentence.limit and any(len(pieces) == given + limit for pieces in result.hypotheses):
                cut.append(sentence)
                continue
            found = self._outputs(result, given)
            if found and all(ids and self._banned.isdisjoint(ids) for ids in found):
                sentence.found = found
        return cut

    def _search_with_rules(self, batch: list[_Sentence], beam: int, banned: Collection[int]) -> None:
        results = self._translate(
            batch,
            batch[0].limit,
            beam,
            suppress_sequences=[self._spell([token]) for token in banned],
            fewest=1,
        )
        for sentence, result in zip(batch, results, strict=True):
            sentence.found = dict.fromkeys(self._outputs(result, len(sentence.cue.target)))
            if sentence.prefix:
                # CTranslate2 lets a prefix stand alone only if the end symbol is the likeliest next token.
                sentence.found[tuple(sentence.prefix)] = None

    def _translate(self, batch: list[_Sentence], limit: int, beam: int, fewest: int, **rules: Any) -> Any:
        given = batch[0].cue.target
        prefixes = [self._spell([*given, *sentence.prefix]) for sentence in batch]
        # With no penalty the scores are log-probabilities, and a search goes on until its leader has ended. With
        # one, it would stop at any `beam` ends, however unlikely. The whole beam is asked for, whatever `n_best` is.
        return self._model.translate_batch(
            [self._spell(sentence.source) for sentence in batch],
            beam_size=beam,
            num_hypotheses=beam,
            length_penalty=0,
            max_input_length=0,
            target_prefix=prefixes if any(prefixes) else None,
            min_decoding_length=len(given) + fewest,
            max_decoding_length=len(given) + limit,
            return_scores=True,
            return_end_token=True,
            **rules,
        )

    def _outputs(self, result: Any, given: int) -> dict[tuple[int, ...], float | None]:
        """An output that met the limit lacks the end symbol's probability."""
        outputs: dict[tuple[int, ...], float | None] = {}
        for pieces, score in zip(result.hypotheses, result.scores, strict=True):
            ids = tuple(map(self._ids.__getitem__, pieces[given:]))
            if ids and score > FILLER_SCORE and self._end not in ids[:-1]:
                ended = ids[-1] == self._end
                outputs[ids[:-1] if ended else ids] = score if ended else None
        return outputs

    def _score_afresh(self, sentences: list[_Sentence], batch_size: int) -> None:
        pairs = [(sentence, ids) for sentence in sentences for ids, known in sentence.found.items() if known is None]
        # Scoring holds the logits of every position at once, so these batches are small.
        for batch in batches([len(sentence.source) + len(ids) for sentence, ids in pairs], batch_size, beam=16):
            chosen = [pairs[index] for index in batch]
            sources = [self._spell(sentence.source) for sentence, _ in chosen]
            targets = [self._spell([*sentence.cue.target, *ids]) for sentence, ids in chosen]
            results = self._model.score_batch(sources, targets, max_input_length=0)
            for (sentence, ids), result in zip(chosen, results, strict=True):
                own = result.log_probs[len(sentence.cue.target) :]
                sentence.found[ids] = sum(max(value, FORCED_FLOOR) for value in own)

    def _spell(self, ids: Sequence[int]) -> list[str]:
        return [self._pieces[token] for token in ids]


def _of_one_limit(sentences: list[_Sentence], batch_size: int, beam: int) -> Iterator[list[_Sentence]]:
    groups = defaultdict(list)
    for sentence in sentences:
        groups[sentence.limit].append(sentence)
    for group in groups.values():
        for batch in batches([len(sentence.source) for sentence in group], batch_size, beam):
            yield [group[index] for index in batch]


def _ranked(sentence: _Sentence, alpha: float) -> list[Hypothesis]:
    hypotheses = [
        Hypothesis.of(list(ids), log_probability, alpha, sentence.limit)
        for ids, log_probability in sentence.found.items()
        if log_probability is not None and math.isfinite(log_probability)
    ]
    return sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)
