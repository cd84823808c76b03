import json

import pytest

from jobs.commands.parse import confidences
from jobs.files.job_files import load_job
from jobs.files.sweep_files import load_sweep
from tests.command import transduce, transduce_json, write_yaml
from tests.toy import untrained_model
from tests.trees import parsing_job, toy_trees, untrained_parser, write_trees
from workers.base.errors import BadInput
from workers.bulk.confidence import most_confident
from workers.parsing.parses import LIMIT_WARNING, Parse, ScoredTree
from workers.trees.brackets import tree_of


@pytest.fixture(scope="module")
def parser(tmp_path_factory):
    return untrained_parser(tmp_path_factory.mktemp("parser") / "model")


@pytest.mark.slow
def test_a_line_out_for_each_line_in(parser):
    done = transduce("parse", parser, "--n-best", 2, "--engine", "ctranslate2", stdin="The dog sings. It's (old).\n\n")
    first, blank = map(json.loads, done.stdout.splitlines())
    assert [tree["words"] for tree in first["trees"]] == [
        ["The", "dog", "sings", ".", "It", "'s", "(", "old", ")", "."]
    ] * 2
    assert blank["trees"][0]["brackets"] == ""
    assert "in place of ctranslate2" in done.stderr


def test_confidence_is_per_symbol_and_neither_blank_nor_doubtful_trees_are_kept():
    def parsed(log_probability, symbols, *warnings):
        return Parse([ScoredTree(tree_of("(S (XX word))"), 0.0, log_probability, symbols)], list(warnings))

    results = [parsed(-1, 4), parsed(0, 0), parsed(-2, 40), parsed(-0.1, 9, LIMIT_WARNING), parsed(-0.9, 3)]
    assert most_confident(confidences(results), 0.25) == {2}
    assert most_confident(confidences(results), 0.5) == {0, 2}
    assert most_confident(confidences(results), 1) == {0, 2, 4}


@pytest.mark.slow
def test_evaluate_and_score_agree(parser, tmp_path):
    gold, output = write_trees(tmp_path / "gold.mrg", toy_trees(6)), tmp_path / "out.ptb"
    evaluated = transduce_json("evaluate", parser, gold, "--output", output)
    assert tree_of(output.read_text().splitlines()[0]).tags[0] == "DT"
    scored = transduce_json("score", output, gold, "--metric", "f1")
    assert scored | {"perplexity": evaluated["perplexity"]} == evaluated
    compared = transduce_json("compare", output, gold, gold, "--metric", "f1")
    assert [row["f1"] for row in compared["rows"]] == [scored["f1"], 100]
    assert compared["test_set_p_value"] < 0.01
    write_trees(output, toy_trees(5))
    assert "it holds 5" in transduce("score", output, gold, "--metric", "f1", expect=2).stderr


@pytest.mark.slow
def test_each_command_refuses_the_other_tasks_model(parser, tmp_path):
    assert "is a parser" in transduce("translate", parser, expect=2).stderr
    assert "needs a parser" in transduce("parse", untrained_model(tmp_path / "model"), expect=2).stderr


@pytest.mark.slow
def test_a_treebank_can_be_inspected(tmp_path):
    done = transduce(
        "data", "inspect", write_trees(tmp_path / "a.mrg", toy_trees(9)), "--source", "en", "--target", "tree"
    )
    assert "9 pairs read" in done.stdout
    assert "No warnings" in done.stdout


def test_the_parser_preset_is_the_papers():
    job = load_job("parser")
    assert (job.model.encoder_layers, job.model.decoder_layers, job.model.d_model) == (4, 4, 1024)
    assert (job.decode.beam, job.decode.alpha, job.decode.extra_length) == (21, 0.3, 300)
    assert (job.model.guide, job.data.vocab_size, job.data.readings("dev")[0].corpus.files) == (
        "none",
        16_000,
        "wsj:dev",
    )
    assert load_job("parser-cpu").data.readings("dev") == []


@pytest.mark.parametrize(
    ("preset", "override", "message"),
    [
        ("cpu-quick", "model.guide=next_word", "only for parsing"),
        ("cpu-quick", "train.best_metric=dev_f1", "translation does not measure"),
        ("parser-cpu", "train.best_metric=dev_bleu", "parsing does not measure"),
        ("parser-cpu", "data.name=multi30k", "wsj or craft"),
        ("cpu-quick", "task=parsing", "data.target is de"),
    ],
)
def test_keys_of_the_other_task_are_refused(preset, override, message):
    with pytest.raises(BadInput, match=message):
        load_job(preset, [override])


def test_a_sweep_of_parsers_goes_by_f1(tmp_path):
    path = str(write_yaml(tmp_path / "sweep.yaml", {"job": parsing_job(tmp_path), "variants": {"baseline": {}}}))
    assert load_sweep(path, [])[0].metric == "dev_f1"
    with pytest.raises(BadInput, match="parsing does not measure"):
        load_sweep(path, ["metric=dev_bleu"])
