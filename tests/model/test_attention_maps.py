import pytest
import torch

from model.attention import Attention, SelfAttention
from model.attention_maps import attention_maps
from tests.model.reference import tiny_network

SOURCE, TARGET, START = [5, 9, 3, 7, 2], [8, 4, 2], 1


@pytest.mark.parametrize("norm", ["post", "pre"])
@pytest.mark.parametrize("kind", ["scaled_dot", "dot", "additive"])
def test_the_maps_are_the_formulas_weights_and_give_the_networks_own_outputs(kind, norm):
    network = tiny_network(attention=kind, norm=norm, d_k=3, d_v=5, encoder_layers=3)
    maps = attention_maps(network, SOURCE, TARGET, START)
    assert [m.shape for m in (maps.encoder, maps.decoder, maps.cross)] == [(3, 4, 5, 5), (2, 4, 3, 3), (2, 4, 3, 5)]
    assert not any(module._forward_hooks for module in network.modules())

    seen = {}
    for module in network.modules():
        module.register_forward_hook(lambda module, inputs, output: seen.update({module: (inputs[0], output)}))
    network(torch.tensor([SOURCE]), torch.tensor([[START, *TARGET[:-1]]]))
    attentions = [module for module in network.modules() if isinstance(module, Attention)]
    found = [*maps.encoder, *(weights for layer in zip(maps.decoder, maps.cross, strict=True) for weights in layer)]
    for attention, weights in zip(attentions, found, strict=True):
        x, output = seen[attention]
        if isinstance(attention, SelfAttention):
            parts = attention.query_key_value(x).split([12, 12, 20], -1)
        else:
            parts = attention.query(x), *attention.key_value(seen[network.encoder_norm][1]).split([12, 20], -1)
        q, k, v = (part.unflatten(-1, (4, -1)) for part in parts)
        if kind == "additive":
            scores = torch.einsum("qkhd,hd->hqk", (q[:, None] + k).tanh(), attention.additive.v)
        else:
            scores = torch.einsum("qhd,khd->hqk", q, k) / (3**0.5 if kind == "scaled_dot" else 1)
        powers = scores.exp().tril() if getattr(attention, "causal", False) else scores.exp()
        assert torch.allclose(weights, powers / powers.sum(-1, keepdim=True))
        assert torch.allclose(attention.output(torch.einsum("hqk,khd->qhd", weights, v).flatten(1)), output)
