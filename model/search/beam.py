"""Batched beam search (§6.1). Sentences share tensors and nothing else: each has its own limit and its own stop."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from model.config import SearchConfig
from model.search.hypotheses import FORCED_FLOOR, Hypothesis, check_prefix, draws_for, length_penalty

BLOCK_TOKENS = 64


class Decoder(Protocol):
    def advance(self, ids: Tensor) -> Tensor:
        """[sentences, hypotheses] newest ids -> [sentences, hypotheses, vocabulary] log-probabilities."""

    def keep(self, hypotheses: Tensor, sentences: Tensor | None) -> None:
        """Goes on with these rows of the flattened hypotheses, and these sentences (None for all)."""


@dataclass(frozen=True)
class Symbols:
    start: int
    end: int
    banned: tuple[int, ...] = ()


class _Sentence:
    """One sentence's rules, and its best complete hypotheses."""

    def __init__(
        self, source: Sequence[int], prefix: Sequence[int], limit: int, config: SearchConfig, n_best: int
    ) -> None:
        check_prefix(prefix, limit)
        self.prefix, self.limit, self.alpha, self.n_best = prefix, limit, config.alpha, n_best
        self.draws = draws_for(config.seed, source, limit + 1) if config.temperature else []
        self.best: list[Hypothesis] = []

    def forced_token(self, length: int, end: int) -> int | None:
        if length < len(self.prefix):
            return self.prefix[length]
        return end if length == self.limit else None

    def add(self, ids: list[int], log_probability: float) -> None:
        self.best.append(Hypothesis.of(ids, log_probability, self.alpha, self.limit))
        self.best.sort(key=lambda hypothesis: -hypothesis.score)
        del self.best[self.n_best :]

    def could_take(self, live_log_probability: float) -> bool:
        """A live hypothesis does best by losing no more probability and running to the limit."""
        to_beat = self.best[-1].score if len(self.best) == self.n_best else -math.inf
        return live_log_probability / length_penalty(self.limit + 1, self.alpha) > to_beat


def _constrain(log_probs: Tensor, banned: Tensor, end: int, length: int, active: list[_Sentence]) -> None:
    forced = [sentence.forced_token(length, end) for sentence in active]
    rows = [row for row, token in enumerate(forced) if token is not None]
    tokens = [token for token in forced if token is not None]
    # Read before the bans, which a prefix overrules.
    kept = log_probs[rows, :, tokens].clamp(min=FORCED_FLOOR) if rows else None
    log_probs.index_fill_(2, banned, -math.inf)
    if length == 0:
        # An empty output would pass for a blank line.
        log_probs[:, :, end] = -math.inf
    if kept is not None:
        log_probs[rows] = -math.inf
        log_probs[rows, :, tokens] = kept


def likeliest_tokens(log_probs: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`topk` of the last axis. Taking maxima is much quicker, and the best tokens lie in the blocks with the best."""
    size = log_probs.size(-1)
    if size < 4 * count * BLOCK_TOKENS:
        return log_probs.topk(min(count, size))
    whole = size - size % BLOCK_TOKENS
    blocks = log_probs[..., :whole].unflatten(-1, (-1, BLOCK_TOKENS)).amax(-1).topk(count, sorted=False).indices
    tokens = (blocks[..., None] * BLOCK_TOKENS + torch.arange(BLOCK_TOKENS, device=blocks.device)).flatten(-2)
    if whole < size:
        tokens = torch.cat([tokens, torch.arange(whole, size, device=blocks.device).expand(*blocks.shape[:-1], -1)], -1)
    best, picks = log_probs.gather(-1, tokens).topk(count)
    return best, tokens.gather(-1, picks)


def _best_extensions(log_probs: Tensor, totals: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The best one-token extensions per sentence: total, parent and token, each [sentences, count]."""
    best, tokens = likeliest_tokens(log_probs, count)
    extended = (best + totals[:, :, None]).flatten(1)
    totals, picks = extended.topk(min(count, extended.size(1)), dim=-1)
    return totals, picks // best.size(-1), tokens.flatten(1).gather(1, picks)


def _drawn_extensions(
    log_probs: Tensor, totals: Tensor, temperature: float, draws: list[float]
) -> tuple[Tensor, Tensor, Tensor]:
    """As `_best_extensions`, for one hypothesis: the token where the running sum of probabilities passes the draw."""
    sums = (log_probs[:, 0].double() / temperature).softmax(-1).cumsum(-1)
    tokens = (sums <= sums[:, -1:] * sums.new_tensor(draws)[:, None]).sum(-1, keepdim=True)
    return totals + log_probs[:, 0].gather(1, tokens), torch.zeros_like(tokens), tokens


@torch.no_grad()
def beam_search(
    decoder: Decoder,
    limits: Sequence[int],
    symbols: Symbols,
    config: SearchConfig,
    n_best: int = 1,
    device: torch.device | None = None,
    prefixes: Sequence[Sequence[int]] | None = None,
    sources: Sequence[Sequence[int]] | None = None,
) -> list[list[Hypothesis]]:
    """Each sentence's `n_best` hypotheses, best first, of 1 to `limits[sentence]` tokens before the end symbol.

    They begin with `prefixes[sentence]`, whose tokens count like any others. With a temperature there is one, which
    is sampled, and the `sources` seed it.
    """
    rules = zip(sources or [()] * len(limits), prefixes or [()] * len(limits), limits, strict=True)
    active = everyone = [_Sentence(*own, config, n_best) for own in rules]
    # Twice the beam leaves a full beam alive even if every hypothesis can end. A beam of one is greedy search.
    candidates = 2 * config.beam if config.beam > 1 else 1
    outputs = torch.full((len(limits), 1, 1), symbols.start, device=device)  # [sentences, hypotheses, 1 + length]
    totals = torch.zeros(len(limits), 1, device=device)
    banned = torch.tensor(symbols.banned, dtype=torch.long, device=device)
    while active:
        length = outputs.size(2) - 1
        log_probs = decoder.advance(outputs[:, :, -1])
        _constrain(log_probs, banned, symbols.end, length, active)
        if config.temperature:
            draws = [sentence.draws[length] for sentence in active]
            totals, parents, tokens = _drawn_extensions(log_probs, totals, config.temperature, draws)
        else:
            totals, parents, tokens = _best_extensions(log_probs, totals, candidates)
        parents += torch.arange(len(active), device=device)[:, None] * outputs.size(1)
        outputs = outputs.flatten(0, 1)

        ends = tokens == symbols.end
        if ends.any():
            rows, columns = (ends & (totals > -math.inf)).nonzero(as_tuple=True)
            ended_ids = outputs[parents[rows, columns], 1:].tolist()
            for row, ids, total in zip(rows.tolist(), ended_ids, totals[rows, columns].tolist(), strict=True):
                active[row].add(ids, total)

        totals, live = totals.masked_fill(ends, -math.inf).topk(min(config.beam, totals.size(1)), dim=-1)
        parents, tokens = parents.gather(1, live), tokens.gather(1, live)
        going_on = [row for row, best in enumerate(totals[:, 0].tolist()) if active[row].could_take(best)]
        sentences = None
        if len(going_on) < len(active):
            active = [active[row] for row in going_on]
            sentences = torch.tensor(going_on, dtype=torch.long, device=device)
            totals, parents, tokens = totals[sentences], parents[sentences], tokens[sentences]
        outputs = torch.cat([outputs[parents], tokens[:, :, None]], dim=2)
        decoder.keep(parents.flatten(), sentences)
    return [sentence.best for sentence in everyone]
