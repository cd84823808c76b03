import pytest

from jobs.files.job_files import preset_names
from jobs.files.sweep_files import load_sweep
from orchestrator.base.validation import validated
from orchestrator.spec.sweep_spec import Sweep
from tests.command import transduce_json
from tests.toy import model_of_directions, untrained_model
from workers.base.errors import BadInput


@pytest.fixture
def load(tmp_path):
    def from_text(text, *overrides):
        (tmp_path / "sweep.yaml").write_text(f"job: small\n{text}")
        return load_sweep(str(tmp_path / "sweep.yaml"), overrides)

    return from_text


@pytest.mark.parametrize("name", preset_names("sweep"))
def test_every_preset_loads_with_distinct_rows(name):
    _, jobs = load_sweep(name)
    assert len({job.model_dump_json(exclude={"name"}) for job in jobs.values()}) == len(jobs)


@pytest.mark.slow
def test_table_3s_parameter_counts_round_to_the_papers():
    rows = transduce_json("sweep", "table3", "data.vocab_size=40960", "--dry-run")["rows"]
    stated = [row for row in rows if row["paper"]["million_parameters"] and row["name"] != "big"]
    assert (len(rows), len(stated)) == (20, 10)
    assert [round(row["parameters"] / 1e6) for row in stated] == [65, 58, 60, 36, 50, 80, 28, 168, 53, 90]
    assert [row["paper"]["million_parameters"] for row in stated] == [65, 58, 60, 36, 50, 80, 28, 168, 53, 90]


def test_the_cpu_study_changes_its_base_by_the_papers_factors():
    def factors(name):
        sweep, jobs = load_sweep(name)
        assert {job.train.average_last for job in jobs.values()} == {1}

        def sizes(job):
            m = job.model
            return [
                m.encoder_layers,
                m.decoder_layers,
                m.d_model,
                m.d_ff,
                m.heads,
                m.key_size,
                m.value_size,
                job.train.steps,
            ]

        return {
            row: (
                [round(size / base, 6) for size, base in zip(sizes(job), sizes(jobs["base"]), strict=True)],
                (job.model.dropout, job.train.label_smoothing, job.model.positions, job.model.norm),
                sweep.variants[row].paper,
            )
            for row, job in jobs.items()
        }

    assert factors("table3-cpu") == factors("table3")


def test_every_variant_runs_once_before_any_runs_twice(load):
    sweep, _ = load("seeds: [4, 5]\nvariants:\n  a.b: {model.heads: 1, seeds: [4, 5, 6]}\n  baseline:\n")
    assert list(sweep.trials()) == [("baseline", 4), ("a.b", 4), ("baseline", 5), ("a.b", 5), ("a.b", 6)]


def test_overrides_reach_every_trial_and_the_sweep_itself(load):
    text = "variants: {a: {}, b: {train.steps: 9, model.heads: 1, seeds: [7]}}"
    sweep, jobs = load(text, "train.steps=3", "seeds=[1,2]", "budget.minutes=5")
    assert [job.train.steps for job in jobs.values()] == [3, 3]
    assert (sweep.trial_count, sweep.budget.minutes, sweep.baseline) == (4, 5, "a")


def test_a_grid_has_each_point_once_with_the_base_job_as_its_baseline(load):
    _, jobs = load("search: {space: {model.heads: [2, 4], model.dropout: [0.0, 0.1]}}")
    assert list(jobs) == ["baseline", "heads=2 dropout=0", "heads=2 dropout=0.1", "heads=4 dropout=0"]


def test_a_random_search_is_seeded_and_within_its_ranges(load):
    text = "search: {method: random, samples: 20, space: {train.learning_rate: {loguniform: [1e-4, 1e-2]}}}"
    rates = [job.train.learning_rate for job in load(text)[1].values()]
    assert rates == [job.train.learning_rate for job in load(text)[1].values()]
    assert (len(set(rates)), min(rates) >= 1e-4, max(rates) <= 1e-2) == (21, True, True)
    assert sum(rate < 1e-3 for rate in rates) > 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("variants:\n  a: {}\n  b: {model.head: 1}", r"Variant b: .*line 4: model.head .* model.heads\?"),
        ("variants:\n  a: {}\n  b: {model.heads: 7}", r"Variant b: .*does not divide"),
        ("variants: {a: {}, b: {data.dev: other.tsv}}", r"data.dev differs"),
        ("variants: {a: {}, b: {train.seed: 2}}", r"set by `seeds`"),
        ("variants: {a: {}, b: {data.vocab_size: 500}}\nmetric: dev_perplexity", r"across vocabularies"),
        ("variants: {a: {}}\nmetric: test_bleu", r"line 3: metric"),
        ("variants: {a: {}}\nseeds: [1, 1]", r"listed twice"),
        ("variants: {a: {}}\nseed: [1]", r"Did you mean seeds\?"),
        ("variants: {a: {}}\nserve: true", r"serve needs promote"),
        ("variants: {a: {}}\npromote: a b", r"cannot name a model"),
        ("variants: {a: {train.steps: 100}}\nasha: {}", r"validate_every"),
        ("variants: [a, b]", r"line 2: variants should be"),
        ("variants: {a: {}}\njob.train.steps: 5", r"line 3: write job.train.steps under `job:`"),
        ("search: random", r"line 2: search should be"),
        ("search: {space: {model.head: [1]}}", r"line 2: model.head "),
        ("variants: {a: {train.steps: 900}}\nasha: {grace: 0.9}", r"validate_every"),
        ("seeds: [1]", r"either `variants` or `search`"),
        ("search: {space: {model.dropout: {uniform: [0, 0.3]}}}", r"grid needs a list"),
        ("search: {method: optuna, space: {model.dropout: {uniform: [0, 1.5]}}}", r"dropout=1.5"),
        ("search: {space: {%s}}" % ", ".join(f"k{n}: [1, 2, 3]" for n in range(30)), r"limit is 1000"),  # noqa: UP031
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_sweep_is_refused_before_anything_is_spent(load, text, message):
    with pytest.raises(BadInput, match=message):
        load(text)


def test_overrides_that_cannot_take_effect_are_refused_and_the_others_do(load):
    text = "search: {space: {model.heads: [1, 2]}}"
    assert load(text, "asha={}")[0].asha.grace == 0.25
    for override in ("search=null", "search.space.model.heads=[4]", "variants.a={}", "model.heads=4"):
        with pytest.raises(BadInput, match="command line"):
            load(text, override)


def test_a_fine_tuning_sweep_builds_its_trials_again_without_knowing_where_keys_came_from(tmp_path):
    first, second = (untrained_model(tmp_path / name, d_model=size) for name, size in (("a", 16), ("b", 24)))
    (tmp_path / "job.yaml").write_text(f"extends: small\ntrain.init_from: {first}")
    variants = f"{{a: {{}}, b: {{train.init_from: {second}}}, c: {{model.dropout: 0.3}}}}"
    (tmp_path / "sweep.yaml").write_text(f"job: job.yaml\nvariants: {variants}")
    sweep, jobs = load_sweep(str(tmp_path / "sweep.yaml"))
    stored = validated(Sweep, sweep.as_json())
    assert {name: stored.trial_job(name) for name in "abc"} == jobs
    assert [job.model.d_model for job in jobs.values()] == [16, 24, 16]


def test_a_sweep_keeps_the_direction_that_was_chosen_of_its_parents(tmp_path):
    parent = model_of_directions(tmp_path / "parent", "en-de", "en-fr")
    job = f"{{extends: finetune, train.init_from: {parent}, data: {{name: multi30k, target: fr}}}}"
    (tmp_path / "sweep.yaml").write_text(f"job: {job}\nvariants: {{a: {{}}, b: {{train.freeze: encoder}}}}")
    sweep, jobs = load_sweep(str(tmp_path / "sweep.yaml"))
    assert {job.languages for job in jobs.values()} == {"en to fr"}
    assert validated(Sweep, sweep.as_json()).trial_job("b") == jobs["b"]
