"""Model-written trees of a tiny grammar, and parsers small enough for a test."""

import random
from collections import Counter

import torch
from hypothesis import strategies as st

from model import Transformer, TransformerConfig
from model.config import SearchConfig
from tests.toy import SHAPE
from workers.base.directions import Directions
from workers.corpora.treebanks import read_tree_pairs
from workers.models.networks import save_model
from workers.tokenizers.subwords import Tokenizer
from workers.tokenizers.tree_vocabulary import TreeVocabulary, control_symbols

WORDS = st.text("abcXY-.,'é\u00a0\u2581<>*狗🙂", min_size=1, max_size=5)
# A word, or a label with its children.
NODES = st.recursive(
    WORDS, lambda inner: st.tuples(st.sampled_from(["S", "NP", "VP"]), st.lists(inner, min_size=1, max_size=3))
)
FORESTS = st.lists(NODES, min_size=1, max_size=2).map(lambda nodes: ("TOP", nodes))


def written(node):
    return f"(XX {node})" if isinstance(node, str) else f"({node[0]} {' '.join(map(written, node[1]))})"


def toy_trees(count, seed=0):
    generator = random.Random(seed)

    def noun_phrase():
        adjective = generator.choice(["", "(JJ red) ", "(JJ old) "])
        return f"(NP-SBJ (DT the) {adjective}(NN {generator.choice(['dog', 'cat', 'bird', 'fox'])}))"

    def sentence():
        rest = generator.choice(["", noun_phrase(), f"(PP (IN near) {noun_phrase()})"])
        return f"( (S {noun_phrase()} (VP (VBZ {generator.choice(['sees', 'sings'])}) {rest}) (. .)) )"

    return [sentence() for _ in range(count)]


def write_trees(path, trees):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{tree}\n" for tree in trees), encoding="utf-8")
    return path


def parsing_job(folder, guide="open_phrase", **train):
    for section in (1, 2):
        write_trees(folder / "trees" / f"0{section}" / "part.mrg", toy_trees(200, section))
    dev = write_trees(folder / "dev.ptb", toy_trees(20))
    recipe = {"steps": 120, "batch_tokens": 400, "warmup": 5, "learning_rate": 0.02, "optimizer": "muon"}
    return {
        "task": "parsing",
        "data": {"train": str(folder / "trees"), "dev": str(dev), "vocab_size": 340, "clean": {"drop_overlap": False}},
        "model": SHAPE | {"guide": guide, "norm": "pre"},
        "train": recipe | {"schedule": "linear", "cpus_per_worker": 1} | train,
        "decode": {"beam": 2, "alpha": 0.3, "extra_length": 12},
    }


def toy_vocabulary(folder):
    pairs = [pair[:2] for pair in read_tree_pairs([write_trees(folder / "toy.ptb", toy_trees(50))], None, Counter())]
    return TreeVocabulary(Tokenizer.learn([words for words, _ in pairs], 320, "bpe", control_symbols(pairs)))


def untrained_parser(folder, extra_length=12, **shape):
    vocabulary = toy_vocabulary(folder.parent)
    torch.manual_seed(0)
    sizes = {"vocab_size": vocabulary.tokenizer.size, "output_size": vocabulary.output_size}
    network = Transformer(TransformerConfig(**sizes, **SHAPE | {"guide": "open_phrase"} | shape))
    save_model(
        folder,
        network,
        vocabulary.tokenizer,
        SearchConfig(extra_length=extra_length),
        Directions.of("en", "tree"),
        {},
        "parsing",
    )
    return folder
