import os
import subprocess
import sys
from pathlib import Path

import pytest

from model.config import SearchConfig
from tests.model.reference import tiny_network
from workers.base.directions import Directions
from workers.models.networks import save_model

# The libraries read their settings once, so each case needs a process of its own.
GAP = """
import sys
from pathlib import Path
from model.config import SearchConfig
from workers.tasks.stored_models import open_translator

def first_token(engine):
    engine = open_translator(Path(sys.argv[1]), "cpu", engine).engine
    assert engine.notice is None, engine.notice
    sources = [[300 + number, 290, 281] for number in range(8)]
    return [best.log_probability for [best] in engine.search(sources, [1] * 8, SearchConfig(), 1, 8, [[305]] * 8)]

print(max(abs(a - b) for a, b in zip(first_token("pytorch"), first_token("ctranslate2-int8"))))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [{}, {"ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}, {"CT2_USE_MKL": "1"}], ids=str
)
def test_the_largest_weights_are_not_clipped_with_any_instructions(tokenizer, tmp_path, settings):
    network = tiny_network(vocab_size=tokenizer.size, d_model=64, d_ff=63).float()
    for matrix in (parameter for parameter in network.parameters() if parameter.dim() == 2):
        # Rounding loses little of these, and each is its row's largest.
        matrix.data = matrix.data.abs().mean(1, keepdim=True) * matrix.data.sign()
        # In these rows a pair holds one weight of 127, which is clipped if a library pairs them in another way.
        matrix.data[::3, 0::4] = matrix.data[::3, 3::4] = 0
    save_model(tmp_path / "model", network, tokenizer, SearchConfig(), Directions.of("en", "de"), {})
    command = [sys.executable, "-c", GAP, tmp_path / "model"]
    gap = subprocess.check_output(command, env=os.environ | settings, cwd=Path(__file__).parents[3], text=True)
    assert float(gap) < 0.15  # clipping gives over 1
