import ctranslate2
import pytest
import sentencepiece

import workers
from jobs.commands.export import export
from tests.command import transduce
from tests.toy import toy_pairs, untrained_model
from workers.base.errors import BadInput


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.slow
def test_an_export_scores_like_the_model_with_no_code_of_ours(tmp_path):
    model, exported = untrained_model(tmp_path / "model", d_k=5), tmp_path / "new" / "exported"
    assert transduce("export", model, exported, "--format", "ctranslate2").stdout == f"{exported}\n"
    pieces = sentencepiece.SentencePieceProcessor(str(exported / "tokenizer.model"))
    sources, targets = map(list, zip(*toy_pairs(5), ("Łódź 🐈", '"\\'), strict=True))
    results = ctranslate2.Translator(str(exported)).score_batch(
        pieces.encode(sources, out_type=str), pieces.encode(targets, out_type=str)
    )
    expected = workers.load(model).score(sources, targets)
    assert [sum(result.log_probs) for result in results] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("place", ["model", "model/inside", "link/inside", "full", "full/notes.txt", "current"])
def test_nothing_of_the_users_is_overwritten(tmp_path, monkeypatch, place):
    model = untrained_model(tmp_path / "model")
    (tmp_path / "link").symlink_to(model)
    for name in ("full", "current"):
        (tmp_path / name).mkdir()
    (tmp_path / "full" / "notes.txt").write_text("mine")
    monkeypatch.chdir(tmp_path / "current")
    before = contents(tmp_path)
    with pytest.raises(BadInput, match="folder"):
        export(str(model), tmp_path / place)
    assert contents(tmp_path) == before


def test_an_empty_folder_is_filled(tmp_path):
    (tmp_path / "empty").mkdir()
    export(str(untrained_model(tmp_path / "model")), tmp_path / "empty")
    assert ctranslate2.contains_model(str(tmp_path / "empty"))


def test_a_model_that_cannot_be_converted_is_refused_and_leaves_nothing(tmp_path):
    model = untrained_model(tmp_path / "model", attention="additive")
    with pytest.raises(BadInput, match=r"model\.attention=additive"):
        export(str(model), tmp_path / "exported")
    assert list(tmp_path.iterdir()) == [model]
