"""A corpus of number words, and a job small enough to train on it in seconds."""

import random

import torch

from model import Transformer, TransformerConfig
from model.config import SearchConfig
from workers.base.directions import Direction, Directions
from workers.models.networks import save_model
from workers.tokenizers.subwords import Tokenizer, target_tag
from workers.training.cues import directions_to_train

NUMBERS = {"one": "eins", "two": "zwei", "three": "drei", "four": "vier", "five": "fünf", "six": "sechs"}
SHAPE = {"encoder_layers": 1, "decoder_layers": 1, "d_model": 32, "d_ff": 48, "heads": 2}


def toy_pairs(count, seed=0):
    generator = random.Random(seed)
    sentences = [generator.choices(list(NUMBERS), k=generator.randint(1, 7)) for _ in range(count)]
    return [(" ".join(words), " ".join(NUMBERS[word] for word in words)) for words in sentences]


def write_tsv(path, pairs):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), encoding="utf-8")
    return str(path)


def dev_pairs(data):
    return [example[:2] for example in data.held_out("dev", Direction("en", "de"))]


def toy_job(folder, **train):
    return {
        "data": {
            "source": "en",
            "target": "de",
            "train": write_tsv(folder / "train.tsv", toy_pairs(400)),
            "dev": write_tsv(folder / "dev.tsv", toy_pairs(30, seed=1)),
            "vocab_size": 330,
            "augment": False,
            "clean": {"drop_overlap": False},  # there are only six sentences of one word
        },
        "model": SHAPE,
        "train": {"steps": 12, "batch_tokens": 200, "warmup": 10, "learning_rate": 0.005, "cpus_per_worker": 1} | train,
        "decode": {"beam": 2, "extra_length": 4},
    }


def untrained_model(folder, seed=0, tokenizer=None, **shape):
    tokenizer = tokenizer or Tokenizer.learn([side for pair in toy_pairs(100, seed) for side in pair], 300)
    torch.manual_seed(seed)
    network = Transformer(TransformerConfig(vocab_size=tokenizer.size, **SHAPE | shape))
    save_model(folder, network, tokenizer, SearchConfig(extra_length=3), Directions.of("en", "de"), {})
    return folder


def model_of_directions(folder, *names, seed=0):
    wanted = list(map(Direction.parse, names))
    tags = [target_tag(target) for target in dict.fromkeys(each.target for each in wanted)]
    tokenizer = Tokenizer.learn([side for pair in toy_pairs(100) for side in pair], 300, "bpe", tags)
    torch.manual_seed(seed)
    network = Transformer(TransformerConfig(vocab_size=tokenizer.size, **SHAPE))
    save_model(
        folder, network, tokenizer, SearchConfig(extra_length=3), directions_to_train(wanted, tokenizer, None), {}
    )
    return folder
