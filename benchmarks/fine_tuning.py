"""Target tokens a second of the `finetune` preset's step and of a plain transformers loop, on the same pairs."""

import argparse
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.utils.rnn import pad_sequence

from benchmarks.interleaving import hardware, table, take_turns
from benchmarks.steps import Batch, first_batches, our_step, stepping
from jobs.files.job_files import load_job
from workers.dataset.preparation import prepare
from workers.models.folder import read_description

PAIRS = 32
PLAIN = "transformers"
CPU = torch.device("cpu")
VARIANTS = {
    "finetune": [],
    "finetune, fp32": ["train.precision=fp32"],
    "finetune, frozen encoder": ["train.freeze=encoder"],
}


def plain_step(name: str, bf16: bool) -> Callable[[Batch], None]:
    """AdamW on padded batches of 32 pairs, without dropout."""
    from transformers import AutoModelForSeq2SeqLM

    model = AutoModelForSeq2SeqLM.from_pretrained(name, dropout_rate=0.0).train()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)

    def step(batch: Batch) -> None:
        sources, targets = ([torch.tensor(ids) for part in batch for ids in part[side]] for side in (0, 1))
        for start in range(0, len(sources), PAIRS):
            ids = pad_sequence(sources[start : start + PAIRS], batch_first=True)
            labels = pad_sequence(targets[start : start + PAIRS], batch_first=True, padding_value=-100)
            with torch.autocast("cpu", enabled=bf16):
                loss = model(input_ids=ids, attention_mask=ids != 0, labels=labels).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="google-t5/t5-small", help="a T5")
    parser.add_argument("--steps", type=int, default=2, help="in each round")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    os.environ.update(RANK="0", WORLD_SIZE="1", LOCAL_RANK="0", DS_ACCELERATOR="cpu")
    from workers.training.sharded_engine import uses_bf16

    keys = [f"train.init_from=hf:{options.model}", "data.name=multi30k", "data.source=en", "data.target=de"]
    jobs = {name: load_job("finetune", keys + more) for name, more in VARIANTS.items()}
    job = jobs["finetune"]
    cue = read_description(Path(job.data.tokenizer)).directions.cue(job.data.wanted[0]).source
    with tempfile.TemporaryDirectory() as scratch:
        data = prepare(job.data, Path(scratch) / "prepared")
        config, known = job.network_config(data.tokenizer.size), job.data.vocab_size

        def ids(sentence: Sequence[int]) -> list[int]:
            return [token if token < known else data.tokenizer.unknown_id for token in sentence]

        batches: list[Batch] = [
            [([[*cue, *ids(each)] for each in sources], [ids(each) for each in targets]) for sources, targets in batch]
            for batch in first_batches(job, data, options.steps)
        ]
        dist.init_process_group("gloo", f"file://{scratch}/group", rank=0, world_size=1)
        steps = {name: our_step(each, config, CPU) for name, each in jobs.items()}
        steps[PLAIN] = plain_step(options.model, bf16=False)
        if uses_bf16(job.train, CPU):
            steps[f"{PLAIN}, bf16"] = plain_step(options.model, bf16=True)
        figures = take_turns({name: stepping(step, batches) for name, step in steps.items()}, options.rounds)
        dist.destroy_process_group()
    print(f"{hardware()}\n")
    print(table(figures, "target tokens/s", [name for name in steps if name.startswith(PLAIN)]))


if __name__ == "__main__":
    main()
