"""Training as it is usually written: `nn.Transformer` on padded batches, `F.cross_entropy`, and Adam."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.config import TransformerConfig
from model.positions import sinusoids

Sentences = Sequence[Sequence[int]]

PADDING, START = -1, 1
MAX_POSITIONS = 1024


class PlainLoop(nn.Module):
    def __init__(self, config: TransformerConfig, device: torch.device, bf16: bool = False) -> None:
        super().__init__()
        sizes = config.d_model, config.heads, config.encoder_layers, config.decoder_layers, config.d_ff
        self.transformer = nn.Transformer(*sizes, config.dropout, batch_first=True)
        self.embedding = nn.Embedding(config.vocab_size, config.d_model)
        nn.init.normal_(self.embedding.weight, std=config.d_model**-0.5)
        self.dropout = nn.Dropout(config.dropout)
        self.positions = sinusoids(MAX_POSITIONS, config.d_model).to(device, torch.float32)
        self.device, self.bf16 = device, bf16
        self.optimizer = torch.optim.Adam(self.to(device).parameters(), 1e-4, (0.9, 0.98), 1e-9)

    def step(self, micro_batches: Sequence[tuple[Sentences, Sentences]]) -> None:
        tokens = sum(len(target) for _, targets in micro_batches for target in targets)
        self.optimizer.zero_grad()
        for sources, targets in micro_batches:
            with torch.autocast(self.device.type, torch.bfloat16, self.bf16):
                loss = self(self._padded(sources), self._padded(targets))
            (loss / tokens).backward()
        self.optimizer.step()

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        states = self.transformer(
            self._embed(source),
            self._embed(F.pad(target[:, :-1], (1, 0), value=START)),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(target.size(1), self.device),
            tgt_is_causal=True,
            src_key_padding_mask=source == PADDING,
            memory_key_padding_mask=source == PADDING,
        )
        logits = F.linear(states, self.embedding.weight).flatten(0, 1)
        return F.cross_entropy(logits, target.flatten(), ignore_index=PADDING, reduction="sum", label_smoothing=0.1)

    def _embed(self, ids: Tensor) -> Tensor:
        x = self.embedding(ids.clamp(min=0)) * self.embedding.embedding_dim**0.5
        return self.dropout(x + self.positions[: ids.size(1)])

    def _padded(self, sentences: Sentences) -> Tensor:
        longest = max(map(len, sentences))
        return torch.tensor([[*ids, *[PADDING] * (longest - len(ids))] for ids in sentences], device=self.device)
