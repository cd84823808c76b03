from orchestrator.base.validation import flattened
from orchestrator.spec.job import Job, job_from
from orchestrator.spec.sweep_spec import Sweep
from workers.base.key_rules import Rule, key_rules, keys_with

KEYS = set(flattened(job_from({"data": {"name": "synthetic", "source": "en", "target": "de"}}).as_json()))


def test_every_key_of_a_job_is_in_the_table():
    assert set(key_rules(Job)) == KEYS


def test_a_section_passes_its_rules_on_to_its_keys():
    in_sections = {key for key in KEYS if key.startswith(("model.", "data."))}
    batches = {
        f"train.{key}" for key in ("seed", "batch_tokens", "batch_by_length", "init_from", "optimizer", "freeze")
    }
    assert set(keys_with(Job, Rule.FIXED)) == in_sections | batches | {"task", "storage"}
    assert keys_with(Sweep, Rule.LENGTH) == ["seeds", "budget.minutes", "budget.concurrent"]

    search = {key for key in KEYS if key.startswith("decode.")}
    assert set(keys_with(Job, Rule.INHERITED)) == {"model.dropout", "model.attention_dropout"} | search


def test_the_model_marks_its_keys_without_knowing_the_rules():
    assert keys_with(Job, Rule.INHERITED)[:2] == ["model.dropout", "model.attention_dropout"]


def test_no_key_has_two_rules_for_a_resume():
    for key, rules in key_rules(Job).items():
        assert len(rules & {Rule.FIXED, Rule.LENGTH, Rule.ENDING, Rule.LAYOUT}) <= 1, key
