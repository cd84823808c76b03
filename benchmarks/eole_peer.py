"""Trains the `small` shape with Eole, from an environment of its own."""

import json
import re
import subprocess
from pathlib import Path
from typing import Any

import sentencepiece

from benchmarks.translation import multi30k
from orchestrator.spec.job import Job


def eole_config(job: Job, tokenizer: Path, folder: Path) -> Path:
    """Writes the corpus and our vocabulary as Eole reads them, and settings that match the job."""
    pairs = multi30k("train")
    files = {"path_src": folder / "train.en", "path_tgt": folder / "train.de"}
    for side, path in enumerate(files.values()):
        path.write_text("".join(pair[side].replace("\n", " ") + "\n" for pair in pairs), encoding="utf-8")
    pieces = sentencepiece.SentencePieceProcessor(str(tokenizer))
    size, shape = pieces.get_piece_size(), job.model
    (folder / "vocabulary").write_text("".join(f"{pieces.id_to_piece(i)}\t1\n" for i in range(size)), encoding="utf-8")
    settings: dict[str, Any] = {
        "data": {"corpus_1": files},
        "transforms": ["sentencepiece"],
        "transforms_configs": {"sentencepiece": {f"{side}_subword_model": tokenizer for side in ("src", "tgt")}},
        "src_vocab": folder / "vocabulary",
        "src_vocab_size": size,
        "share_vocab": True,
        "vocab_size_multiple": 1,
        "report_every": job.train.log_every,
        "seed": job.train.seed,
    }
    settings["model"] = {
        "architecture": "transformer",
        "layers": shape.encoder_layers,
        "hidden_size": shape.d_model,
        "transformer_ff": shape.d_ff,
        "heads": shape.heads,
        "share_embeddings": True,
        "share_decoder_embeddings": True,
        "embeddings": {"word_vec_size": shape.d_model, "position_encoding_type": "SinusoidalInterleaved"},
    }
    settings["training"] = {
        "log_attention_entropy": False,  # on by default, where it costs Eole about 30% of its speed
        "model_path": folder / "eole-model",
        "train_steps": job.train.steps,
        "batch_type": "tokens",
        "normalization": "tokens",
        "batch_size": job.train.batch_tokens,
        "bucket_size": len(pairs),
        "num_workers": 0,
        "compute_dtype": "fp32",
        "optim": "adam",
        "learning_rate": 1e-4,
        "max_grad_norm": 0,
        "param_init_method": "xavier_uniform",
        "label_smoothing": job.train.label_smoothing,
        "dropout": [shape.dropout],
        "attention_dropout": [shape.attention_dropout],
    }
    (config := folder / "eole.yaml").write_text(json.dumps(settings, default=str))
    return config


def start_eole(command: Path, config: Path) -> subprocess.Popen[bytes]:
    with config.with_suffix(".log").open("wb") as log:
        return subprocess.Popen([command, "train", "-config", config], stdout=log, stderr=log, cwd=config.parent)


def logged_rates(config: Path) -> list[float]:
    """Real target tokens a second, over each interval of the last run."""
    log = config.with_suffix(".log").read_text()
    if not (rates := re.findall(r"\d+/ *(\d+) tok/s", log)):
        raise SystemExit(f"Eole did not train.\n{log[-2000:]}")
    return list(map(float, rates))
