import pytest

from jobs.files.job_files import load_job, preset_names
from tests.toy import untrained_model
from workers.base.errors import BadInput


@pytest.fixture
def job_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text, name="job.yaml", encoding="utf-8"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return name

    return write


@pytest.mark.parametrize("name", [name for name in preset_names("job") if name != "finetune"])  # which needs a parent
def test_every_preset_loads(name):
    assert load_job(name).name == name


@pytest.mark.parametrize(
    ("name", "shape", "dropout", "steps", "averaged", "vocabulary", "target"),
    [
        ("base", (512, 2048, 8), 0.1, 100_000, 5, 37_000, "de"),
        ("big", (1024, 4096, 16), 0.3, 300_000, 20, 37_000, "de"),
        ("base-en-fr", (512, 2048, 8), 0.1, 100_000, 5, 32_000, "fr"),
        ("big-en-fr", (1024, 4096, 16), 0.1, 300_000, 20, 32_000, "fr"),
    ],
)
def test_the_papers_presets_do_not_drift(name, shape, dropout, steps, averaged, vocabulary, target):
    job = load_job(name)
    model, train = job.model, job.train
    assert (model.d_model, model.d_ff, model.heads, model.dropout) == (*shape, dropout)
    assert (model.encoder_layers, model.decoder_layers, model.key_size, model.value_size) == (6, 6, 64, 64)
    assert (model.norm, model.positions, model.attention_dropout) == ("post", "sinusoidal", 0)
    assert (train.steps, train.average_last, train.batch_tokens, train.label_smoothing) == (
        steps,
        averaged,
        25_000,
        0.1,
    )
    assert (train.adam_betas, train.adam_epsilon, train.clip_norm) == ((0.9, 0.98), 1e-9, None)
    assert train.rate(4000, 0, model) == pytest.approx({512: 6.988e-4, 1024: 4.941e-4}[model.d_model], rel=1e-3)
    assert (job.decode.beam, job.decode.alpha, job.decode.extra_length) == (4, 0.6, 50)
    assert (job.data.vocab_size, job.data.target) == (vocabulary, target)


@pytest.mark.parametrize(("name", "count"), [("base", 63_082_496), ("big", 214_245_376)])
def test_the_papers_parameter_counts(name, count):
    assert load_job(name).network_config().parameter_count == count


def test_files_extend_each_other_and_overrides_win(job_file):
    job_file("extends: small\nmodel: {heads: 2}\ntrain.steps: 7\n", "shared/base.yaml")
    job = load_job(job_file("extends: shared/base.yaml\nmodel:\n  d_ff: 64\n"), ["train.steps=9", "model={dropout: 0}"])
    assert (job.model.d_model, job.model.heads, job.model.d_ff, job.model.dropout, job.train.steps) == (
        256,
        2,
        64,
        0,
        9,
    )


def test_paths_are_relative_to_where_they_were_written(job_file, tmp_path):
    name = job_file("extends: small\ndata: {train: [{files: [a.en, a.de]}], test: 'multi30k:test'}\n", "sub/job.yaml")
    data = load_job(name, ["data.dev=dev.tsv"]).data
    assert data.training_corpora[0].files == (str(tmp_path / "sub/a.en"), str(tmp_path / "sub/a.de"))
    assert (data.dev, data.test) == (str(tmp_path / "dev.tsv"), "multi30k:test")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_norwegian_is_a_language_and_1e_3_a_number_in_any_unicode_file(job_file, encoding):
    job = load_job(
        job_file(
            "extends: small\r\ndata: {target: no, train: a.tsv}\r\ntrain: {learning_rate: 1e-3}", encoding=encoding
        )
    )
    assert (job.data.target, job.train.learning_rate) == ("no", 0.001)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model:\n  head: 4", r"job.yaml, line 3: model.head is not a known key. Did you mean model.heads\?"),
        ("train:\n  dropout: 0.1", r"line 3: train.dropout .* Did you mean model.dropout\?"),
        ("trian:\n  steps: 1", r"line 2: trian .* Did you mean train\?"),
        ("train: {steps: 1.5}", r"line 2: train.steps: should be a valid integer, not 1.5"),
        ("train: {steps: true}", r"train.steps"),
        ("train: {learning_rate: .nan}", r"train.learning_rate"),
        ("train: {zero_stage: 4}", r"train.zero_stage"),
        ("train: {steps: null}", r"never end"),
        ("model: {heads: 7}", r"line 2: model.heads \(7\) does not divide"),
        ("model: {dropout: 1.5}", r"line 2: model.dropout must be"),
        ("model: {positions: learned, max_positions: 64}", r"max_positions \(64\) must be above data.max_length"),
        ("model: 3", r"line 2: model: should be a mapping"),
        ("decode: {beam: 0}", r"decode.beam must be"),
        ("data: {name: multi30}", r"Did you mean multi30k\?"),
        ("data: {train: [a, b, c]}", r"data.train: should be a path, a \[source, target\] pair"),
        ("data: {train: [{files: a, wieght: 1}]}", r"Did you mean data.train.weight\?"),
        ("data: {train: [{files: a, weight: 1}, {files: b}]}", r"every corpus or for none"),
        ("storage: ftp://host/folder", r"storage must be a folder"),
        ("train: {steps: 1}\ntrain: {seed: 2}", r"line 3: .*duplicate key"),
        ("train: {steps: 1}\ntrain.steps: 2", r"line 3: train.steps is set twice"),
        ("train:\n\tsteps: 1", r"line 3: .*Indent with spaces"),
        ("name: !!python/object/apply:os.getcwd []", r"line 2: not valid YAML"),
        ("name: " + "[" * 5000, r"nested deeper"),
        ("name: &a [*a]", r"expands to more"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)), r"expands to more"),
        ("#" * 200_000, r"larger than"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_job_file_is_refused_with_its_line_and_key(job_file, text, message):
    with pytest.raises(BadInput, match=message):
        load_job(job_file(f"extends: small\n{text}"))


@pytest.mark.parametrize(
    ("reference", "overrides", "message"),
    [
        ("smal", [], r"Did you mean small\?"),
        ("small", ["train.steps"], "KEY=VALUE"),
        ("small", ["train.step=4"], r"command line: train.step .* train.steps\?"),
        ("small", ["trian={}"], r"Did you mean train\?"),
        ("small", ["data.train=[{files: x, wieght: 1}]"], r"^command line: "),
        ("small", ["data.target=xx"], r"no en-xx pairs"),
        ("small", ["data.vocab_size=1"], r"\Acommand line: data.vocab_size.*\Z"),
        ("parser", ["data.augment=true"], r"data.augment is only for translation"),
        ("job.yaml", [], "circle"),
    ],
)
def test_a_bad_command_line_is_refused(job_file, reference, overrides, message):
    job_file("extends: job.yaml")
    with pytest.raises(BadInput, match=message):
        load_job(reference, overrides)


def test_fine_tuning_takes_the_parents_shape_over_a_presets_but_not_over_the_users(tmp_path):
    parent = f"train.init_from={untrained_model(tmp_path / 'parent')}"
    job = load_job("cpu-quick", [parent, "model.dropout=0.3"])
    assert (job.model.d_model, job.model.norm, job.model.dropout) == (32, "post", 0.3)
    assert job.data.tokenizer == str(tmp_path / "parent")
    for key in ("model.d_model=64", "data.vocab_size=500"):
        with pytest.raises(BadInput, match=key.replace("=", " is ")):
            load_job("cpu-quick", [parent, key])


def test_fine_tuning_takes_the_parents_languages_unless_the_user_names_others(tmp_path):
    parent = [f"train.init_from={untrained_model(tmp_path / 'parent')}", "data.train=pairs.tsv"]
    assert load_job("base-en-fr", parent).languages == "en to de"
    assert load_job("base", [*parent, "data.target=nl"]).languages == "en to nl"


def test_a_section_with_all_its_lines_commented_out_changes_nothing(job_file):
    job = load_job(job_file("extends: cpu-quick\ntrain:\n  # steps: 5\nmodel: {}\n"), ["train.workers=2"])
    assert (job.train.minutes, job.train.workers, job.model.d_model) == (10, 2, 128)


def test_consistency_is_refused_without_dropout():
    with pytest.raises(BadInput, match=r"train\.consistency.*needs model\.dropout"):
        load_job("cpu-quick", ["train.consistency=1", "model.dropout=0"])
