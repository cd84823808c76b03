"""Runs one of our model folders through transformers' `generate()`, in an environment that has transformers.

Arguments: the folder and a number of threads. Each input line is JSON with `texts` and `batch_size`, and is answered
by a JSON list of translations. It imports nothing of ours.
"""

import json
import sys
from pathlib import Path
from typing import Any

import sentencepiece
import torch
import transformers
from safetensors.torch import load_file

RENAMED = {
    "_attention.sublayer.output": "_attn.out_proj",
    "_attention.sublayer.": "_attn.",
    "_attention.norm": "_attn_layer_norm",
    "cross_attn": "encoder_attn",
    "feed_forward.sublayer.expand": "fc1",
    "feed_forward.sublayer.contract": "fc2",
    "feed_forward.norm": "final_layer_norm",
    "coder.": "coder.layers.",
    "coder_norm": "coder.layer_norm",
    "source_positions.table": "encoder.embed_positions.weight",
    "target_positions.table": "decoder.embed_positions.weight",
    "embedding.weight": "shared.weight",
}
FUSED = {"query_key_value": "qkv", "key_value": "kv", "query": "q"}


def load_network(folder: Path, shape: dict[str, Any]) -> Any:
    """Marian is the post-norm Transformer, and Pegasus the pre-norm one."""
    family = "Marian" if shape["norm"] == "post" else "Pegasus"
    sizes = {"layers": None, "attention_heads": shape["heads"], "ffn_dim": shape["d_ff"]}
    config = getattr(transformers, f"{family}Config")(
        **{
            f"{side}_{key}": size or shape[f"{side}_layers"]
            for side in ("encoder", "decoder")
            for key, size in sizes.items()
        },
        vocab_size=shape["vocab_size"],
        d_model=shape["d_model"],
        max_position_embeddings=shape["max_positions"],
        activation_function="relu",
        scale_embedding=True,
        pad_token_id=0,
        decoder_start_token_id=1,
        forced_eos_token_id=None,
    )
    network = (transformers.MarianMTModel if family == "Marian" else transformers.PegasusForConditionalGeneration)(
        config
    )
    theirs = network.model.state_dict()
    for side in ("encoder", "decoder"):
        # Theirs has the sines first, and the paper interleaves them. A learned table replaces this below.
        table = theirs[f"{side}.embed_positions.weight"]
        table.copy_(torch.stack(table.chunk(2, -1), -1).flatten(1))
    for name, tensor in load_file(folder / "weights.safetensors").items():
        for old, new in RENAMED.items():
            name = name.replace(old, new)
        *scope, layer, kind = name.split(".")
        names = [".".join([*scope, f"{part}_proj", kind]) for part in FUSED.get(layer, "")] or [name]
        for part, block in zip(names, tensor.chunk(len(names)), strict=True):
            theirs[part].copy_(block)
    return network.eval()


@torch.inference_mode()
def translate(network: Any, pieces: Any, decode: dict[str, Any], texts: list[str], batch_size: int) -> list[str]:
    sources = [torch.tensor([*ids, pieces.eos_id()]) for ids in pieces.encode(texts)]
    order = sorted(range(len(texts)), key=lambda index: len(sources[index]))
    translations = [""] * len(texts)
    for start in range(0, len(order), batch_size):
        batch = order[start : start + batch_size]
        ids = torch.nn.utils.rnn.pad_sequence([sources[index] for index in batch], batch_first=True)
        outputs = network.generate(
            ids,
            attention_mask=ids != 0,
            num_beams=decode["beam"],
            length_penalty=decode["alpha"],
            early_stopping=True,  # its quickest rule
            max_new_tokens=ids.size(1) + decode["extra_length"],
            decoder_start_token_id=pieces.bos_id(),
            eos_token_id=pieces.eos_id(),
        )
        for index, output in zip(batch, outputs.tolist(), strict=True):
            translations[index] = pieces.decode([token for token in output if token])
    return translations


def main() -> None:
    folder = Path(sys.argv[1])
    torch.set_num_threads(int(sys.argv[2]))
    description = json.loads((folder / "model.json").read_bytes())
    network = load_network(folder, description["model"])
    pieces = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))
    for line in sys.stdin:
        print(json.dumps(translate(network, pieces, description["decode"], **json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
