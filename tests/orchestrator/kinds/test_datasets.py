"""Which data a run gets, at first and on a resume. On real MLflow, with no Ray."""

import json
import shutil
from pathlib import Path

import pytest

from orchestrator.client.resumption import resume
from orchestrator.kinds.inputs.input_files import hash_local, input_paths, record_hashes, recorded_hashes, upload_inputs
from orchestrator.kinds.inputs.run_data import bound_to, prepared_data
from orchestrator.kinds.trial_ledger import sweep_of
from orchestrator.spec.job import job_from
from orchestrator.tracking.records import Records
from orchestrator.tracking.rollback import undone_if_refused
from orchestrator.tracking.run_state import RunState
from tests.homes import use_home_with_mlflow
from tests.toy import dev_pairs, toy_pairs, untrained_model, write_tsv
from workers.base.errors import BadInput, WorkFailed
from workers.base.files import sha256_of
from workers.dataset.prepared import PreparedData, content_hash

pytestmark = pytest.mark.slow

FIRST_RELEASE = Path(__file__).parents[2] / "fixtures" / "version-1"
OLD_DATA = PreparedData(FIRST_RELEASE / "prepared")
OLD_NAME = OLD_DATA.manifest["fingerprint"]


@pytest.fixture
def records(tmp_path_factory, monkeypatch):
    use_home_with_mlflow(monkeypatch, tmp_path_factory.getbasetemp() / "records-home")
    return Records()


class Accepted(Exception):
    pass


def assert_resumable(run_id, **overrides):
    def connect(address):
        raise Accepted

    with pytest.raises(Accepted):
        resume(run_id, overrides, {}, None, connect)


def whole_record(records, run_id):
    run = records.client.get_run(run_id)
    ended = records.get(run_id).ended  # MLflow cannot unset an end time, so that of a running job means nothing
    return run.info.status, ended, run.data.tags, records.config(run_id), recorded_hashes(records, run_id)


def assert_refused(records, run_id, message):
    before = whole_record(records, run_id)
    with pytest.raises(BadInput, match=message):
        resume(run_id, {}, {}, None, pytest.fail)
    assert whole_record(records, run_id) == before


def raw_job(folder, train, **data):
    return {"storage": str(folder), "data": {"source": "en", "target": "de", "train": train, "vocab_size": 300} | data}


def submitted(records, raw):
    job = job_from(raw)
    run_id = records.create("job", "train", job.as_json())
    record_hashes(records, run_id, hash_local(input_paths([job])))
    return run_id, job


def stopped(records, run_id, job, data):
    """As a job leaves its run after its first checkpoint."""
    records.update(run_id, RunState(languages=job.languages) | bound_to(data))
    shutil.copytree(FIRST_RELEASE / "checkpoints", job.run_folder(run_id).cached() / "checkpoints")
    records.close(run_id, "stopped")


def first_release_files(folder, name="train.tsv"):
    """One of these training pairs is in the dev set, and today's defaults would add variants."""
    sides = (OLD_DATA.source, OLD_DATA.target)
    pairs = [[OLD_DATA.tokenizer.decode(side[index]) for side in sides] for index in range(20)]
    shutil.copytree(OLD_DATA.folder, folder / "prepared" / OLD_NAME)
    dev = write_tsv(folder / "dev.tsv", dev_pairs(OLD_DATA))
    return raw_job(folder, write_tsv(folder / name, pairs), dev=dev)


def first_release_run(records, raw, kind="train", **tags):
    config = job_from(raw).as_json()
    del config["data"]["augment"]
    config["data"]["clean"]["drop_overlap"] = False
    tags |= {"data_hash": OLD_NAME, "dev_hash": OLD_DATA.dev_hash, "tokenizer_sha256": OLD_DATA.tokenizer.sha256}
    run_id = records.create("old", kind, config, RunState(**tags))
    records.save_json(run_id, "corpus_report.json", OLD_DATA.manifest["reports"])
    shutil.copytree(FIRST_RELEASE / "checkpoints", Path(raw["storage"], "runs", run_id, "checkpoints"))
    records.close(run_id, "stopped")
    return run_id


def test_a_job_of_the_first_release_keeps_its_data_and_has_the_same_made_again(records, tmp_path):
    raw = first_release_files(tmp_path)
    run_id = first_release_run(records, raw)
    assert prepared_data(records, *submitted(records, raw)).fingerprint != OLD_NAME
    with pytest.raises(BadInput, match=r"data\.augment cannot change from False"):
        resume(run_id, {"data.augment": True}, {}, None)
    for _ in ("kept", "made again"):
        assert_resumable(run_id)
        data = prepared_data(records, run_id, job_from(raw))
        assert (data.fingerprint, content_hash(data.folder)) == (OLD_NAME, content_hash(OLD_DATA.folder))
        shutil.rmtree(data.folder)
    # As with a file in S3, no hash was recorded that would show this.
    write_tsv(tmp_path / "train.tsv", toy_pairs(20, seed=3))
    assert_refused(records, run_id, "is gone, and the job's files no longer give the same")
    assert not data.folder.exists()


def test_its_file_is_not_read_by_a_reader_that_has_changed(records, tmp_path):
    run_id = first_release_run(records, first_release_files(tmp_path, "unreadable.po"))
    assert_resumable(run_id)
    shutil.rmtree(tmp_path / "prepared" / OLD_NAME)
    assert_refused(records, run_id, r"cannot be made again\. This release may read .*unreadable\.po differently")


@pytest.mark.parametrize("name", ["train.tsv", "train.csv"])
def test_a_sweep_of_the_first_release_gives_its_other_trials_the_same_data(records, tmp_path, name):
    raw = first_release_files(tmp_path, name)
    variants = {"first": {}, "next": {"changes": {"model.heads": 1}}, "other": {"changes": {"data.max_length": 99}}}
    sweep_id = records.create("old", "sweep", {"job": raw, "seeds": [1], "variants": variants, "baseline": "first"})
    first_release_run(records, raw, "trial", sweep=sweep_id, variant="first", seed="1")
    records.close(sweep_id, "stopped")
    sweep = sweep_of(records, records.get(sweep_id))

    def data_of(variant):
        run_id = records.create(variant, "trial", {}, RunState(sweep=sweep_id, variant=variant, seed=1))
        return prepared_data(records, run_id, sweep.trial_job(variant))

    assert data_of("next").fingerprint == OLD_NAME
    if name == "train.csv":
        assert_refused(records, sweep_id, "The data of other .* is yet to be prepared")
    else:
        assert_resumable(sweep_id)
        assert content_hash(data_of("other").folder) == content_hash(OLD_DATA.folder)


def test_a_corpus_replaced_after_submission_is_recorded_as_it_was_read(records, tmp_path):
    train = write_tsv(tmp_path / "train.tsv", toy_pairs(100))
    run_id, job = submitted(records, raw_job(tmp_path, train))
    upload = hash_local(input_paths([job]))
    write_tsv(tmp_path / "train.tsv", toy_pairs(60, seed=1))
    data = prepared_data(records, run_id, job)
    assert recorded_hashes(records, run_id) == {train: sha256_of(Path(train))}
    assert "changed after submission" in " ".join(records.state(run_id).notices)
    with pytest.raises(BadInput, match="changed while it was being uploaded"):
        upload_inputs(job.storage_location, upload)

    stopped(records, run_id, job, data)
    content = content_hash(data.folder)
    shutil.rmtree(data.folder)
    assert_resumable(run_id)
    assert content_hash(data.folder) == content
    (data.folder / "source.ids").write_bytes(b"")
    assert_refused(records, run_id, "is damaged")
    shutil.rmtree(data.folder)
    write_tsv(tmp_path / "train.tsv", toy_pairs(100))
    assert_refused(records, run_id, r"train\.tsv has changed since this job began")
    Path(train).unlink()
    assert_refused(records, run_id, r"cannot be made again\. .*train\.tsv")


def test_a_trial_does_not_read_a_file_that_changed_after_its_sweep_did(records, tmp_path):
    raw = raw_job(tmp_path, write_tsv(tmp_path / "train.tsv", toy_pairs(100)))
    config, job = {"job": raw, "seeds": [1], "variants": {"a": {}}, "baseline": "a"}, job_from(raw)
    sweep_id = records.create("sweep", "sweep", config, RunState(defaults=2))
    record_hashes(records, sweep_id, hash_local(input_paths([job])))
    assert sweep_of(records, records.get(sweep_id)).trial_job("a").data == job.data
    data = prepared_data(records, sweep_id, job)
    trial = records.create("a", "trial", {}, RunState(sweep=sweep_id, variant="a", seed=1))
    assert prepared_data(records, trial, job).folder == data.folder
    write_tsv(tmp_path / "train.tsv", toy_pairs(100, seed=1))
    with pytest.raises(BadInput, match="has changed since"):
        prepared_data(records, trial, job)


def test_a_refused_resume_leaves_a_job_in_the_home_that_it_had(records, tmp_path):
    raw = first_release_files(tmp_path, "train.po")
    run_id = first_release_run(records, raw, home=str(tmp_path / "former"))
    shutil.rmtree(tmp_path / "prepared")
    assert_refused(records, run_id, "is gone")


def test_a_resume_without_its_parent_model_is_refused(records, tmp_path):
    raw = raw_job(tmp_path, write_tsv(tmp_path / "train.tsv", toy_pairs(100)))
    run_id, job = submitted(records, raw | {"train": {"init_from": str(untrained_model(tmp_path / "parent"))}})
    stopped(records, run_id, job, prepared_data(records, run_id, job))
    shutil.rmtree(tmp_path / "parent")
    assert_refused(records, run_id, r"train\.init_from: .*parent")


@pytest.mark.parametrize("status", ["succeeded", "interrupted"])
def test_a_record_is_put_back_when_the_cluster_refuses_the_attempt(records, status):
    run_id = records.create("job", "train", {"steps": 1}, RunState(result={"dev_bleu": 1}, attempt="first"))
    if status != "interrupted":
        records.close(run_id, status)
    before = whole_record(records, run_id)
    with pytest.raises(WorkFailed), undone_if_refused(records, run_id, ["config.json"]):
        records.save_config(run_id, {"steps": 2})
        records.reopen(run_id)
        records.close(run_id, "failed", "Refused.")
        raise WorkFailed
    assert whole_record(records, run_id) == before


@pytest.mark.parametrize("by_first_release", [False, True])
def test_a_grown_corpus_keeps_the_dev_set_of_an_earlier_job(records, tmp_path, monkeypatch, by_first_release):
    monkeypatch.setattr("workers.corpora.dev_split.DEV_PAIRS", 10)
    pairs = [(f"{source} {n} {by_first_release}", f"{target} {n}") for n, (source, target) in enumerate(toy_pairs(500))]

    def run(size, storage, **keys):
        run_id, job = submitted(
            records, raw_job(tmp_path / storage, write_tsv(tmp_path / "a.tsv", pairs[:size]), vocab_size=400, **keys)
        )
        data = prepared_data(records, run_id, job)
        stopped(records, run_id, job, data)
        return run_id, data

    first_id, first = run(300, "first")
    dev, first_hash = dev_pairs(first), first.dev_hash
    if by_first_release:
        scored = {"output": "", "warnings": [], "log_probability": 0, "tokens": 1}
        records.save_json(first_id, "dev/model.json", [{"source": s, "reference": t} | scored for s, t in dev])
        records.update(first_id, RunState(split_corpus="", model_artifact="model"))
    shutil.rmtree(first.folder)
    run_id, grown = run(500, "second")
    assert grown.dev_hash == first_hash
    assert "keeps 10 sentences" in " ".join(records.state(run_id).notices)
    assert run(500, "third", max_length=99)[1].dev_hash == grown.dev_hash
    shutil.rmtree(grown.folder)
    assert_resumable(run_id)
    assert json.loads((grown.folder / "manifest.json").read_text()) == grown.manifest
