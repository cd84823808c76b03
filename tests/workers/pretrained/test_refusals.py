import json
import os
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

import workers
from tests.command import transduce
from workers.base.errors import BadInput
from workers.models.folder import read_description
from workers.pretrained.cache import imported

pytestmark = pytest.mark.slow


@pytest.fixture
def copy_of(tiny, tmp_path):
    return lambda family: shutil.copytree(tiny(family).folder, tmp_path / family)


def changed(path, **keys):
    content = json.loads(path.read_text()) | keys
    path.write_text(json.dumps({key: value for key, value in content.items() if value is not None}))


def without(folder, name):
    tensors = load_file(folder / "model.safetensors")
    save_file({key: tensor.clone() for key, tensor in tensors.items() if key != name}, folder / "other")
    (folder / "other").replace(folder / "model.safetensors")


@pytest.mark.parametrize(
    ("family", "damage", "cause"),
    [
        ("t5", lambda f: changed(f / "config.json", model_type="bart"), "model_type is 'bart'"),
        ("t5", lambda f: changed(f / "config.json", feed_forward_proj="gated-silu"), "gated-silu"),
        ("t5", lambda f: changed(f / "config.json", num_layers=1), "has a tensor encoder.block.1"),
        ("t5", lambda f: changed(f / "config.json", num_layers=10**9), "has no tensor encoder.block.2"),
        ("t5", lambda f: changed(f / "config.json", d_ff=7), "do not have the shape"),
        ("t5", lambda f: changed(f / "config.json", d_kv=None), "lacks 'd_kv'"),
        ("t5", lambda f: changed(f / "config.json", d_model="wide"), "damaged"),
        ("t5", lambda f: (f / "config.json").write_text("{"), "config.json is damaged"),
        ("t5", lambda f: (f / "tokenizer.json").unlink(), "spiece.model"),
        ("t5", lambda f: (f / "model.safetensors").unlink(), "neither model.safetensors"),
        ("t5", lambda f: os.truncate(f / "model.safetensors", 5000), "model.safetensors is damaged"),
        ("t5", lambda f: without(f, "decoder.final_layer_norm.weight"), "no tensor decoder.final"),
        ("marian", lambda f: (f / "target.spm").write_text("version https://git-lfs"), "damaged"),
        ("marian", lambda f: changed(f / "vocab.json", beyond=99_999), "more pieces"),
        ("marian", lambda f: changed(f / "config.json", share_encoder_decoder_embeddings=False), "separate"),
        ("marian", lambda f: changed(f / "generation_config.json", eos_token_id=7), "end symbol"),
        ("nllb", lambda f: changed(f / "tokenizer_config.json", legacy_behaviour=True), "legacy_behaviour"),
    ],
)
def test_what_cannot_be_imported_is_refused_with_its_cause(copy_of, family, damage, cause):
    damage(folder := copy_of(family))
    with pytest.raises(BadInput, match=f"{cause}.*Supported are Marian"):
        workers.load(folder)


class Intruder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_pickle_is_read_as_tensors_and_no_code_runs(copy_of, tiny):
    folder, original = copy_of("marian"), tiny("marian")
    (folder / "model.safetensors").unlink()
    # As in OPUS-MT's repositories: with the tied copies, and the tables of positions.
    torch.save(original.model.state_dict(), folder / "pytorch_model.bin")
    (folder / "modeling_own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    changed(folder / "config.json", auto_map={"AutoModel": "modeling_own.Model"})
    assert workers.load(folder).score("Yes.", "Ja.") == original.ours.score("Yes.", "Ja.")
    torch.save({"model.shared.weight": Intruder(folder / "ran")}, folder / "pytorch_model.bin")
    with pytest.raises(BadInput, match="more than tensors"):
        workers.load(folder)
    assert not (folder / "ran").exists()


def test_a_tied_matrix_may_be_stored_under_the_outputs_name(copy_of, tiny):
    tensors = load_file((folder := copy_of("marian")) / "model.safetensors")
    tensors["lm_head.weight"] = tensors.pop("model.shared.weight")
    save_file(tensors, folder / "other")
    (folder / "other").replace(folder / "model.safetensors")
    assert workers.load(folder).score("Yes.", "Ja.") == tiny("marian").ours.score("Yes.", "Ja.")


def test_shards_give_the_same_model(copy_of, tiny):
    folder, original = copy_of("nllb"), tiny("nllb")
    (folder / "model.safetensors").unlink()
    original.model.save_pretrained(folder, max_shard_size="20KB")
    hashes = [read_description(imported(str(each))).weights_sha256 for each in (folder, original.folder)]
    assert hashes[0] == hashes[1]
    next(folder.glob("model-00002*")).unlink()
    with pytest.raises(BadInput, match=r"model-00002.* is missing"):
        workers.load(folder)


def test_a_folder_is_converted_once_until_it_changes(copy_of):
    folder = copy_of("m2m_100")
    first = imported(str(folder))
    written = (first / "model.json").stat().st_mtime_ns
    assert imported(str(folder)) == first and (first / "model.json").stat().st_mtime_ns == written
    token = json.loads((folder / "vocab.json").read_text())["▁the"]
    german = workers.load(folder, source="en", target="de").cue.target[0]
    changed(folder / "generation_config.json", forced_bos_token_id=german, bad_words_ids=[[token]])
    narrowed = workers.load(folder, source="fr")
    assert narrowed.target == "de" and token in narrowed.tokenizer.banned_ids


def test_a_non_commercial_licence_is_recorded_and_said(copy_of):
    folder = copy_of("marian")
    (folder / "README.md").write_text("---\r\nlanguage: [en, de]\r\nlicense: cc-by-nc-4.0\r\n---\r\n# A model")
    assert "cc-by-nc-4.0, which allows no commercial use" in transduce("translate", folder, stdin="Yes.\n").stderr
    assert read_description(imported(str(folder))).ancestor.licence == "cc-by-nc-4.0"


@pytest.mark.parametrize(
    ("name", "status", "cause"), [("hf:a/b/c", 2, "hf:ORG/NAME"), ("hf:no/model", 1, "HF_HUB_OFFLINE")]
)
def test_a_name_that_cannot_be_had_is_explained(name, status, cause):
    assert cause in transduce("translate", name, expect=status, env={"HF_HUB_OFFLINE": "1"}, executable=True).stderr
