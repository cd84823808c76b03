"""A model of any shape that needs no training, and costs every engine the same work.

Its weights are random, but its table of target positions spells out one output. So every search ends by its own rule
after the same steps, where with random weights alone each would run to its limit.
"""

from pathlib import Path
from typing import Any

import torch

from model.config import SearchConfig, TransformerConfig
from model.transformer import Transformer
from workers.base.directions import Directions
from workers.models.networks import save_model
from workers.tokenizers.subwords import Tokenizer


def save_counting_model(folder: Path, tokenizer: Tokenizer, output_tokens: int = 16, **shape: Any) -> Path:
    torch.manual_seed(0)
    config = TransformerConfig(vocab_size=tokenizer.size, positions="learned", branch_gain=0.1, **shape)
    network = Transformer(config)
    output = torch.full((config.max_positions,), tokenizer.end_id)
    output[:output_tokens] = torch.arange(output_tokens) + 300  # past the bytes
    weights = network.state_dict()
    # Ten times the size of the previous token's embedding, to which it is added.
    weights["target_positions.table"].copy_(10 * config.d_model**0.5 * weights["embedding.weight"][output])
    save_model(folder, network, tokenizer, SearchConfig(), Directions.of("en", "de"), {})
    return folder
