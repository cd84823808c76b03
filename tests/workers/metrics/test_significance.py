import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tests.command import transduce_json
from tests.toy import toy_pairs
from workers.metrics import significance
from workers.metrics.comparison import Outputs, compare_systems
from workers.metrics.significance import LEVEL, Difference, Run, difference, holm
from workers.metrics.text_scorer import TextScorer
from workers.textfiles.lines import read_lines

REFERENCES = [target for _, target in toy_pairs(120)]


def spoiled(every, start=0):
    return Outputs(["null " + line[5:] if i % every == start else line for i, line in enumerate(REFERENCES)])


@pytest.mark.parametrize("metric", ["bleu", "chrf"])
def test_identical_outputs_give_p_of_one(metric):
    row = compare_systems({"a": [spoiled(2)] * 2, "b": [spoiled(2)] * 3}, "a", TextScorer(REFERENCES, "de"), metric)[
        "b"
    ]
    assert (row["difference"], row["p_value"], row["test_set_p_value"]) == (0, 1, 1)
    assert row["finding"] == "no clear difference"


def test_a_real_difference_is_found_and_one_seed_is_not_trusted():
    good, poor = [spoiled(20, n) for n in range(3)], [spoiled(2, n % 2) for n in range(3)]
    rows = compare_systems({"good": good, "poor": poor, "once": poor[:1]}, "good", TextScorer(REFERENCES, "de"), "bleu")
    assert rows["poor"]["finding"] == "worse"
    assert rows["poor"]["interval"][0] < rows["poor"]["bleu"] - rows["good"]["bleu"] < rows["poor"]["interval"][1] < 0
    assert (rows["once"]["p_value"], rows["once"]["interval"], rows["once"]["bleu_sd"]) == (None, None, None)
    assert (rows["once"]["test_set_p_value"] < 0.01, rows["once"]["finding"]) == (True, "seed noise unmeasured")


def test_lower_perplexity_is_better():
    def seeds(log_probability):
        return [Outputs(REFERENCES, [log_probability - seed / 100] * 120, [2] * 120) for seed in range(3)]

    row = compare_systems({"a": seeds(-4), "b": seeds(-2)}, "a", TextScorer(REFERENCES, "de"), "perplexity")["b"]
    assert (row["perplexity"], row["finding"]) == (pytest.approx(np.e, rel=0.01), "better")


def test_without_sentence_noise_it_is_welchs_test():
    a, b = [20.1, 21.5, 20.9, 20.7], [22.4, 21.7, 23.6, 22.0]
    found = difference(*([Run(score, np.full(10, score)) for score in side] for side in (a, b)))
    expected = stats.ttest_ind(a, b, equal_var=False)
    assert found.p_value == pytest.approx(expected.pvalue)
    assert found.interval(0.05) == pytest.approx(tuple(expected.confidence_interval()))


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [(2, 2), (3, 3), (5, 2)], ids=str)
@pytest.mark.parametrize(("seed_noise", "system_noise"), [(0.5, 0.0), (0.0, 3.0), (0.3, 3.0)])
def test_equal_systems_are_called_different_5_percent_of_the_time_at_most(seeds, seed_noise, system_noise):
    """A sentence's score is its difficulty, plus what it does to this system, the seed's luck, and noise."""
    generator, sentences, studies = np.random.default_rng(seeds), 100, 600
    samples = generator.multinomial(sentences, [1 / sentences] * sentences, significance.RESAMPLES) / sentences

    def system(difficulty, count):
        own = difficulty + generator.normal(0, system_noise, sentences)
        runs = own + generator.normal(0, seed_noise, (count, 1)) + generator.normal(0, 1, (count, sentences))
        return [Run(run.mean(), samples @ run) for run in runs]

    alarms = 0
    for _ in range(studies):
        difficulty = generator.normal(30, 10, sentences)
        baseline = system(difficulty, seeds[0])
        found = holm({name: difference(system(difficulty, seeds[1]), baseline) for name in "ab"})
        alarms += any(each.p_value < LEVEL for each in found.values())
    assert stats.binomtest(alarms, studies, LEVEL, alternative="greater").pvalue > 0.05


def test_holms_worked_example():
    differences = {str(p): Difference(stats.norm.isf(p / 2), (0, 0), [(1.0, 1e9)]) for p in (0.01, 0.04, 0.03, 0.005)}
    corrected = {name: found.p_value for name, found in holm(differences).items()}
    assert corrected == pytest.approx({"0.005": 0.02, "0.01": 0.03, "0.03": 0.06, "0.04": 0.06})


@given(st.lists(st.tuples(st.floats(-9, 9), st.floats(0.1, 3), st.floats(1, 50)), min_size=1, max_size=6))
def test_an_interval_leaves_out_zero_exactly_when_p_is_significant(cases):
    for found in holm(
        {str(n): Difference(v, (0, 0), [(error, df), (0.1, 999)]) for n, (v, error, df) in enumerate(cases)}
    ).values():
        assert (found.p_value < LEVEL) == (not found.interval[0] <= 0 <= found.interval[1])


@pytest.mark.slow
def test_compare_gives_the_p_value_of_sacrebleus_own_command(shared_data, tmp_path):
    files = []
    for name in ("-ref", ".LIUM-NMT.4900", ".FBK.4870"):
        lines = read_lines(shared_data / f"wmt/systems2017/newstest2017{name}.en-de.gz")
        files.append(tmp_path / f"system{name}")
        files[-1].write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    reference, *systems = files
    command = [sys.executable, "-m", "sacrebleu", reference, "-i", *systems, "--paired-bs", "-f", "json", "-q"]
    theirs = [system["BLEU"] for system in json.loads(subprocess.check_output(command))]
    ours = transduce_json("compare", *systems, reference)
    assert [row["bleu"] for row in ours["rows"]] == pytest.approx([system["score"] for system in theirs])
    assert 0.01 < ours["test_set_p_value"] == theirs[1]["p_value"]
    assert ours["p_value"] is None


def test_a_finding_is_about_the_baselines_mean_and_not_its_first_seed():
    systems = {"base": [spoiled(2), spoiled(30), spoiled(30, 1)], "once": [spoiled(2)], "lucky": [spoiled(40)] * 2}
    rows = compare_systems(systems, "base", TextScorer(REFERENCES, "de"), "bleu", survivors={"lucky"})
    assert (rows["once"]["test_set_p_value"], rows["once"]["finding"]) == (1, "seed noise unmeasured")
    assert (rows["lucky"]["p_value"], rows["lucky"]["finding"][:10]) == (None, "not judged")
