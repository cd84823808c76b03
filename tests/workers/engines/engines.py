import torch

import workers.engines
from tests.model.reference import tiny_network
from workers.engines.members import LiveNetwork

FOLDER = "en-de"
SOURCES = [[300, 301, 302, 303, 304, 305], [290], [280, 281, 282]]


def untrained(tokenizer, **kind):
    return tiny_network(vocab_size=tokenizer.size, **kind).float()


def open_engine(name, folder, networks, tokenizer, threads=None):
    members = list(map(LiveNetwork, networks if isinstance(networks, list) else [networks]))
    return workers.engines.open_engine(name, folder, members, tokenizer, threads)


def opened(name, networks, tokenizer, threads=None):
    engine = open_engine(name, FOLDER, networks, tokenizer, threads)
    assert (engine.name, engine.notice) == (name, None)
    return engine


def likelihood(networks, tokenizer, source, ids):
    """By a whole forward pass, with no search or cache."""
    read, target = (
        torch.tensor([[*source, tokenizer.end_id]]),
        torch.tensor([[tokenizer.start_id, *ids, tokenizer.end_id]]),
    )
    logits = [network(read, target[:, :-1]) for network in (networks if isinstance(networks, list) else [networks])]
    return torch.stack(logits).mean(0).log_softmax(-1).gather(2, target[:, 1:, None]).sum().item()


def outputs(results):
    return [[hypothesis.ids for hypothesis in found] for found in results]
