import pytest
import torch

from model import Transformer, TransformerConfig
from model.kernels.packing import Packed
from model.loss import Objective
from tests.model.reference import CPU
from tests.toy import SHAPE, toy_pairs
from workers.tokenizers.subwords import Tokenizer


@pytest.fixture(scope="session")
def tokenizer():
    return Tokenizer.learn([side for pair in toy_pairs(100) for side in pair], 330)


@pytest.fixture(scope="session")
def trained(tokenizer):
    """Translates number words and is sure of itself, so that all but its best hypothesis are junk."""
    torch.manual_seed(0)
    network = Transformer(TransformerConfig(vocab_size=tokenizer.size, norm="pre", dropout=0.0, **SHAPE))
    objective = Objective(network, tokenizer.start_id, 0.1)
    optimizer = torch.optim.Adam(network.parameters(), betas=(0.9, 0.98))
    steps = 250
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 0.02 * min((step + 1) / 20, 1 - step / steps)
        sides = zip(*toy_pairs(32, seed=100 + step), strict=True)
        objective(*(Packed.of(list(map(tokenizer.encode_sentence, side)), CPU) for side in sides)).backward()
        optimizer.step()
        optimizer.zero_grad()
    return network.eval()
