import pytest
import torch
from torch.testing import assert_close

from model.kernels.packing import Packed
from model.search.tree_symbols import END, WORD, pointers_of
from tests.model.reference import CPU, tiny_network

# Tokens from 20 on begin a word.
BEGINS_WORD = [token >= 20 for token in range(23)]


def test_pointers_follow_the_words_and_the_open_phrase():
    sources = [[20, END], [20, 11, 21, END]]
    targets = [[WORD, END], [4, WORD, 6, WORD, 7, 5, END]]
    assert pointers_of(sources, targets, BEGINS_WORD)[2:] == [
        (2, 3, 5, 2, 0),
        (2, 3, 5, 2, 4),
        (4, 4, 3, 2, 4),
        (4, 4, 3, 4, 6),
        (5, 5, 4, 4, 6),
        (5, 5, 4, 2, 4),
        (5, 5, 4, 2, 0),
    ]


def test_the_next_word_guide_adds_that_words_state_to_the_decoders_input():
    sources, targets = [[20, 11, 21, END]], [[WORD, WORD, END]]
    source, target = (
        Packed.of(sources, CPU),
        Packed.of(targets, CPU, pointers_of(sources, targets, BEGINS_WORD)).shifted(1),
    )
    seen = {}
    for guide in ("none", "next_word"):
        network = tiny_network(guide=guide)
        network.encoder_norm.register_forward_hook(lambda _, __, states: seen.update(states=states))
        network.decoder[0].register_forward_pre_hook(lambda _, inputs, guide=guide: seen.update({guide: inputs[0]}))
        network.states(source, target)
    assert_close(seen["next_word"] - seen["none"], seen["states"][[0, 2, 3]])


def test_a_guided_network_counts_its_parameters_and_refuses_a_plain_target():
    network = tiny_network(guide="open_phrase", output_size=8)
    assert network.config.parameter_count == sum(parameter.numel() for parameter in network.parameters())
    with pytest.raises(ValueError, match="is for parsers"):
        network(torch.tensor([[20, END]]), torch.tensor([[1]]))
