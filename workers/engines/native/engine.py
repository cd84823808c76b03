"""Hands a search to the C code, which trusts every id and length that it is given."""

import ctypes
import math
import os
import weakref
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from model.config import NO_CUE, Cue, SearchConfig
from model.search.hypotheses import Hypothesis, check_prefix, draws_for
from workers.base.errors import Diverged
from workers.engines.conversion import NotConvertible, position_rows
from workers.engines.engine import DIVERGED, Engine, Found
from workers.engines.length_batches import MAX_BATCH_BEAM_TOKENS
from workers.engines.members import Member
from workers.engines.native.converted import Converted
from workers.engines.native.library import Network, Request, library
from workers.tokenizers.subwords import Tokenizer

# A smaller network stays in a core's own cache. It gains nothing from long steps, or from other threads' help.
LARGE_PARAMETERS = 5_000_000
# Of one thread's step. More would multiply no faster, and push the keys out of the cache.
SMALL_STEP_HYPOTHESES, LARGE_STEP_HYPOTHESES = 24, 72
MOST_HELPERS = 8
NO_MEMORY = "There is no memory left for the search."


class NativeEngine(Engine):
    works_aside = True

    def __init__(
        self, name: str, members: Sequence[Member], tokenizer: Tokenizer, threads: int, without: tuple[str, ...] = ()
    ) -> None:
        super().__init__(members, tokenizer)
        if members[0].device != "cpu":
            raise NotConvertible("it runs only on a CPU")
        self.name, self._threads = name, threads
        self._code, build = library(name.endswith("int8"), without)
        self._converted = [Converted(member, build) for member in members]
        self._networks = (Network * len(members))(*(each.network for each in self._converted))
        self._positions = min(position_rows(member.config) for member in members)
        self._is_large = members[0].config.parameter_count >= LARGE_PARAMETERS

    @cached_property
    def _reference(self) -> Engine:
        from workers.engines.pytorch import TorchEngine

        return TorchEngine(self.members, self.tokenizer)

    def search(self, *arguments: Any, **named: Any) -> Found:
        return self.start(*arguments, **named)()

    def start(
        self,
        sources: Sequence[list[int]],
        limits: Sequence[int],
        config: SearchConfig,
        n_best: int,
        batch_size: int,
        prefixes: Sequence[list[int]] | None = None,
        banned: Collection[int] = (),
        cue: Cue = NO_CUE,
    ) -> Callable[[], Found]:
        given = prefixes or [[]] * len(sources)
        rules = list(zip(sources, given, limits, strict=True))
        for _, prefix, limit in rules:
            check_prefix(prefix, limit)
        order = [index for index, (source, _, limit) in enumerate(rules) if self._fits(source, limit, cue)]
        beam, kept = (1, 1) if config.temperature else (config.beam, n_best)
        hypotheses = LARGE_STEP_HYPOTHESES if self._is_large else SMALL_STEP_HYPOTHESES
        each = max(1, min(batch_size, hypotheses // beam, math.ceil(len(order) / self._threads)))
        if len(order) > each * self._threads:  # the short ones come last, so that the threads end together
            order.sort(key=lambda index: -len(sources[index]))
        call = _Call(self, [rules[index] for index in order], kept, cue.source, cue.target, banned)
        request = call.request
        request.beam, request.most_sentences, request.most_tokens = beam, each, MAX_BATCH_BEAM_TOKENS // beam
        request.threads = min(self._threads, max(len(order), MOST_HELPERS if self._is_large else 1))
        request.takes_help = self._is_large and request.threads <= MOST_HELPERS
        request.alpha, request.temperature = config.alpha, config.temperature
        if config.temperature:
            draws = (draws_for(config.seed, sources[index], limits[index]) for index in order)
            request.draws = call.address_of(np.fromiter(chain.from_iterable(draws), np.float64))
        job = _Job(self._code, call) if order else None

        def wait() -> Found:
            if job:
                job.wait()
            found = dict(zip(order, call.hypotheses(config.alpha), strict=True))
            return [
                found.get(index)
                or self._reference.search([source], [limit], config, n_best, 1, [prefix], banned, cue)[0]
                for index, (source, prefix, limit) in enumerate(rules)
            ]

        return wait

    def alignment(self, source: list[int], target: list[int], cue: Cue) -> np.ndarray:
        if not self._fits(source, len(target), cue):
            return super().alignment(source, target, cue)
        call = _Call(self, [(source, [], 0)], 1, cue.source, [*cue.target, *target], ())
        call.request.members = call.request.beam = call.request.most_sentences = 1
        maps = np.zeros((call.request.opening_length, len(source) + 1), np.float32)
        if not self._code.map_attention(call.request, maps.ctypes.data, len(cue.source)):
            raise MemoryError(NO_MEMORY)
        config = self.members[0].config
        return maps[len(cue.target) : -1, :-1] / (config.decoder_layers * config.heads)

    def _fits(self, source: list[int], limit: int, cue: Cue) -> bool:
        """The table of positions has an end."""
        return max(len(cue.source) + len(source), len(cue.target) + limit) < self._positions


class _Call:
    """A `Request`, and all that it points at. Each rule is a source, a prefix and a limit."""

    def __init__(
        self,
        engine: NativeEngine,
        rules: Sequence[tuple[list[int], list[int], int]],
        n_best: int,
        before_sources: Sequence[int],
        opening: Sequence[int],
        banned: Collection[int],
    ) -> None:
        self._engine, self._arrays, self._limits = engine, list[np.ndarray](), [limit for _, _, limit in rules]
        tokenizer, entries, tokens, room = engine.tokenizer, [], list[int](), 0
        for source, prefix, limit in rules:
            start, length = len(tokens), len(before_sources) + len(source) + 1
            tokens += *before_sources, *source, tokenizer.end_id, *prefix
            entries.append((start, length, start + length, len(prefix), limit, room))
            room += n_best * limit
        self._outputs, self._lengths = np.empty(room, np.int32), np.full((len(rules), n_best), -1, np.int32)
        self._totals = np.zeros((len(rules), n_best))
        self.request = Request(
            networks=ctypes.addressof(engine._networks),
            entries=self.address_of(np.array(entries, np.int64)),
            tokens=self._address_of_ids(tokens),
            opening=self._address_of_ids([tokenizer.start_id, *opening]),
            banned=self._address_of_ids([*tokenizer.banned_ids, *banned]),
            outputs=self._outputs.ctypes.data,
            lengths=self._lengths.ctypes.data,
            totals=self._totals.ctypes.data,
            members=len(engine.members),
            sentences=len(rules),
            opening_length=1 + len(opening),
            banned_count=len(tokenizer.banned_ids) + len(banned),
            end=tokenizer.end_id,
            n_best=n_best,
        )

    def address_of(self, array: np.ndarray) -> int:
        self._arrays.append(array)
        return array.ctypes.data

    def _address_of_ids(self, ids: list[int]) -> int:
        size = self._engine.members[0].config.vocab_size
        if ids and not 0 <= min(ids) <= max(ids) < size:
            raise IndexError(f"the network has {size} tokens, and was given ids from {min(ids)} to {max(ids)}")
        return self.address_of(np.array(ids, np.int32))

    def hypotheses(self, alpha: float) -> Found:
        found, start = [], 0
        for limit, lengths, totals in zip(self._limits, self._lengths.tolist(), self._totals.tolist(), strict=True):
            own = []
            for length, total in zip(lengths, totals, strict=True):
                if length >= 0:
                    own.append(Hypothesis.of(self._outputs[start : start + length].tolist(), total, alpha, limit))
                start += limit
            if not own:
                raise Diverged(DIVERGED)
            found.append(sorted(own, key=lambda hypothesis: -hypothesis.score))
        return found


class _Job:
    """A search under way. If nobody waits for it to the end, it is stopped before its memory goes."""

    def __init__(self, code: ctypes.CDLL, call: _Call) -> None:
        self._code, self._handle = code, code.start_job(ctypes.byref(call.request))
        if not self._handle:
            raise MemoryError(NO_MEMORY)
        self._stop = weakref.finalize(self, _stop, code, self._handle, os.getpid(), call)

    def wait(self) -> None:
        assert self._handle, "a search can be waited for only once"
        try:
            while not self._code.has_ended(self._handle):
                pass
        finally:
            self._stop.detach()
            handle, self._handle = self._handle, None
            had_memory = self._code.end_job(handle)
        if not had_memory:
            raise MemoryError(NO_MEMORY)


def _stop(code: ctypes.CDLL, handle: int, process: int, call: _Call) -> None:
    if os.getpid() == process:  # a fork has none of the threads, and would wait for them for ever
        code.end_job(handle)
