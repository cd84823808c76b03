"""The tutorial's commands, with a shorter training."""

import json

from orchestrator.base.code_archive import CODE_ROOT


def output_of(tutorial, command):
    [output] = (output for block, output in tutorial.items() if command in block)
    return output


def test_the_report_on_the_memory_is_the_one_shown(tutorial):
    shown = (CODE_ROOT / "docs/tutorial.md").read_text().split("```text\n")[1].split("```")[0]
    printed = " ".join(output_of(tutorial, "transduce data inspect").split())
    assert [part for part in shown.split("...") if " ".join(part.split()) not in printed] == []


def test_the_registered_model_translates_and_is_scored(tutorial):
    assert len(output_of(tutorial, "transduce translate").splitlines()) == 1
    assert "BLEU" in output_of(tutorial, "transduce evaluate")


def test_the_endpoint_answers_with_that_model(tutorial):
    reply = json.loads(output_of(tutorial, "curl"))
    assert reply["model"] == "tutorial/1" and "translatedText" in reply
