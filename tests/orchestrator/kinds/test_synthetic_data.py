"""Back-translation, distillation and self-training, on real MLflow and with no Ray."""

import gzip
import math
import shutil
from collections import Counter
from types import SimpleNamespace

import pytest

import workers
from jobs.files.job_files import load_job
from model.search.hypotheses import Hypothesis
from orchestrator.client import cleanup
from orchestrator.kinds.inputs.input_files import hash_local, input_paths, record_hashes
from orchestrator.kinds.inputs.pinned_models import locate_teachers, pin_models
from orchestrator.kinds.inputs.run_data import bound_to, prepared_data
from orchestrator.kinds.train.synthetic_data import write_synthetic_data
from orchestrator.spec.job import job_from
from orchestrator.spec.preflight import check_inputs
from orchestrator.tracking.logged_models import log_model
from orchestrator.tracking.records import Records
from orchestrator.tracking.registry import Registry
from tests.command import write_yaml
from tests.homes import use_home_with_mlflow
from tests.toy import NUMBERS, dev_pairs, model_of_directions, toy_pairs, untrained_model, write_tsv
from tests.trees import parsing_job, toy_trees, untrained_parser
from workers.base.errors import BadInput
from workers.bulk import shards
from workers.bulk.shards import in_this_process
from workers.dataset import teachers
from workers.engines.engine import Engine
from workers.parsing.parser import Parser
from workers.trees.brackets import tree_of

pytestmark = pytest.mark.slow

WORDS = NUMBERS | {german: english for english, german in NUMBERS.items()}
NODES = [{"CPU": 1.0}]


class Dictionary(Engine):
    """An engine that translates word by word. It is the less sure the more sixes there are, and never ends `Halt`."""

    name = "dictionary"

    def __init__(self, model, asked):
        super().__init__(model.members, model.tokenizer)
        self.asked = asked

    def search(self, sources, *_, **__):
        found = []
        for text in map(self.tokenizer.decode, sources):
            self.asked.append(text)
            words = text.lower().rstrip(".").split()
            ids = self.tokenizer.encode(" ".join(WORDS.get(word, word) for word in words))
            log_probability = -(len(ids) + 1) * (0.1 + words.count("six") + words.count("sechs"))
            found.append([Hypothesis(ids, log_probability, log_probability, "halt" in words)])
        return found


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    return str(model_of_directions(tmp_path_factory.mktemp("teacher") / "both+ways", "en-de", "de-en"))


@pytest.fixture
def site(tmp_path, monkeypatch):
    use_home_with_mlflow(monkeypatch, tmp_path / "home")
    records, asked, opened = Records(), [], teachers.open_pinned

    def open_with_dictionary(*arguments):
        model = opened(*arguments)
        model.engine = Dictionary(model, asked)
        return model

    def submit(raw):
        job = job_from(raw)
        check_inputs(job)
        run_id = records.create("job", "train", job.as_json())
        record_hashes(records, run_id, hash_local(input_paths([job])))
        pin_models(records, run_id, job.storage_location, locate_teachers([job]))
        return run_id, job

    def prepare(run_id, job):
        write_synthetic_data(records, run_id, [job], NODES, in_this_process)
        records.update(run_id, bound_to(data := prepared_data(records, run_id, job)))
        return data

    monkeypatch.setattr(teachers, "open_pinned", open_with_dictionary)
    return SimpleNamespace(
        records=records, asked=asked, submit=submit, prepare=prepare, data=lambda raw: prepare(*submit(raw))
    )


def distinct_pairs(count, seed):
    return [pair for pair in dict.fromkeys(toy_pairs(10 * count, seed)) if pair[0].count(" ") > 3][:count]


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return str(path)


def job_of(*entries, **data):
    return {"data": {"source": "en", "target": "de", "train": entries, "vocab_size": 300, "augment": False} | data}


def corpora_of(data):
    pairs = iter(
        tuple(data.tokenizer.decode(side[index][:-1]) for side in (data.source, data.target))
        for index in range(sum(data.corpus_sizes))
    )
    return [[next(pairs) for _ in range(size)] for size in data.corpus_sizes]


def test_back_translation_writes_the_sources_and_leaves_out_the_worst_and_the_held_out(site, teacher, tmp_path):
    sure = [pair for pair in distinct_pairs(200, 1) if "six" not in pair[0]][:40]
    real, dev, test = toy_pairs(30, 2), sure[:2], sure[2:3]
    mono = [*(german for _, german in sure), "", "sechs sechs eins", "sechs eins", "eins halt", "foo bar"]
    entry = {"files": write_lines(tmp_path / "mono.de", mono), "back_translate": teacher, "keep": 0.95}
    held_out = {"dev": write_tsv(tmp_path / "dev.tsv", dev), "test": write_tsv(tmp_path / "test.tsv", test)}
    raw = job_of({"files": write_tsv(tmp_path / "real.tsv", real)}, entry, clean={"drop_overlap": False}, **held_out)
    data = site.data(raw)
    assert corpora_of(data) == [real, [*sure[3:], ("six one", "sechs eins")]]
    plain, report = data.manifest["reports"]
    assert report["skipped"] == {"blank": 1, "doubtful": 1, "least_confident": 1}
    assert (report["rules"]["overlap"]["lines"], report["rules"]["copy"]["lines"]) == ([1, 2, 3], [45])
    assert "synthetic" not in plain
    assert (report["synthetic"]["side"], report["synthetic"]["models"]) == ("source", [teacher])


def test_outputs_are_kept_by_text_model_and_search(site, teacher, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_ITEMS", 10)
    lines = [english for english, _ in distinct_pairs(35, 3)]
    dev, plain = write_tsv(tmp_path / "dev.tsv", [("one", "eins")]), write_lines(tmp_path / "mono.en", lines[:25])
    (packed := tmp_path / "other.gz").write_bytes(gzip.compress("\ufeff".encode() + "\r\n".join(lines[:25]).encode()))

    def translated(files, **keys):
        site.asked.clear()
        data = site.data(job_of({"files": str(files), "distill": teacher} | keys, dev=dev))
        return len(site.asked), data.corpus_sizes

    assert translated(plain, keep=1) == (25, [25])
    assert translated(packed, keep=0.5) == (0, [13])
    assert translated(write_lines(tmp_path / "grown.en", lines), keep=1) == (15, [35])
    assert translated(plain, temperature=1.0, seed=1)[0] == translated(plain, temperature=1.0, seed=2)[0] == 25
    assert translated(plain, distill=str(untrained_model(tmp_path / "other-model")))[0] == 25


def test_a_distilled_corpus_gives_its_own_references_to_the_dev_set(site, teacher, tmp_path):
    pairs = [(english, f"{german}!") for english, german in distinct_pairs(100, 4)]
    data = site.data(job_of({"files": write_tsv(tmp_path / "c.tsv", pairs), "distill": teacher, "keep": 1}))
    dev = dev_pairs(data)
    assert len(dev) == 5 and set(dev) < set(pairs)
    assert corpora_of(data) == [[(english, german[:-1]) for english, german in pairs if (english, german) not in dev]]


@pytest.mark.parametrize("is_taught", [True, False])
def test_one_directions_dev_set_is_not_trained_on_in_the_other(site, teacher, tmp_path, is_taught):
    pairs, how = distinct_pairs(200, 1), {"distill": teacher, "keep": 1} if is_taught else {}
    forth = {"files": write_tsv(tmp_path / "forth.tsv", pairs), "source": "en", "target": "de"}
    back = {"files": write_tsv(tmp_path / "back.tsv", [pair[::-1] for pair in pairs]), "source": "de", "target": "en"}
    data = site.data(job_of(forth | how, back | how, directions=["en-de", "de-en"]))
    trained = {side for corpus in corpora_of(data) for pair in corpus for side in pair}
    assert len(trained) > 300 and dev_pairs(data)
    assert trained.isdisjoint(side for pair in dev_pairs(data) for side in pair)


def test_an_entry_serves_only_its_own_direction_and_keeps_its_weight(site, teacher, tmp_path):
    pairs, real = distinct_pairs(20, 5), write_tsv(tmp_path / "real.tsv", distinct_pairs(60, 6))
    mono = write_lines(tmp_path / "mono.en", [english for english, _ in pairs])
    entry = {"files": mono, "back_translate": teacher, "source": "de", "target": "en", "weight": 3, "keep": 1}
    run_id, job = site.submit(job_of({"files": real, "weight": 2}, entry, directions=["en-de", "de-en"]))
    assert [str(each.direction) for each in job.data.readings("train")] == ["en-de", "de-en", "de-en"]
    assert job.data.weights == [1, 1, 3]
    assert corpora_of(site.prepare(run_id, job))[2] == [pair[::-1] for pair in pairs]


def test_a_job_keeps_its_teacher_and_its_pairs_whatever_happens_to_the_alias(site, tmp_path):
    records = site.records

    def promote(seed):
        run_id = records.create("teacher", "train", {})
        log_model(records, run_id, untrained_model(tmp_path / f"model-{seed}", seed), [])
        Registry(records).promote(run_id, "teacher")
        records.close(run_id, "succeeded")

    promote(1)
    corpus = write_tsv(tmp_path / "c.tsv", distinct_pairs(40, 7))
    run_id, job = site.submit(job_of({"files": corpus, "distill": "teacher"}))
    promote(2)
    data = site.prepare(run_id, job)
    assert data.manifest["reports"][0]["synthetic"]["models"] == ["teacher/1"]

    records.close(run_id, "stopped")
    assert not cleanup.clean(dry_run=False).removed
    records.close(run_id, "succeeded")
    assert [waste.reason for waste in cleanup.clean(dry_run=False).removed] == ["a copy of a model that no job needs"]
    before, asked = data.manifest["content_hash"], len(site.asked)
    shutil.rmtree(data.folder)
    assert (site.prepare(run_id, job).manifest["content_hash"], len(site.asked)) == (before, asked)

    records.client.delete_run(run_id)
    assert "synthetic data that no job has" in [waste.reason for waste in cleanup.clean(dry_run=False).removed]


def test_a_parser_learns_from_its_own_most_confident_trees(site, tmp_path, monkeypatch):
    parser, parse_of = untrained_parser(tmp_path / "parser"), Parser._parse_of
    # An untrained parser always runs into the length limit, which would make every tree doubtful.
    monkeypatch.setattr(Parser, "_parse_of", lambda self, part, found, limit: parse_of(self, part, found, math.inf))
    raw, held_out = parsing_job(tmp_path), {" ".join(tree_of(str(tree)).words) for tree in toy_trees(20)}
    lines = [*dict.fromkeys(" ".join(tree_of(str(tree)).words) for tree in toy_trees(60, 9)), *sorted(held_out)[:3]]
    entry = {"files": write_lines(tmp_path / "raw.txt", lines), "distill": str(parser), "keep": 0.5}
    raw["data"]["train"] = [{"files": raw["data"]["train"]}, entry]
    data, model = site.data(raw), workers.load(parser)
    parses = dict(zip(lines, model.search(lines, model.decode, tokenized=False), strict=True))
    sound = sorted((line for line in lines if not parses[line].warnings), key=lambda line: -parses[line].confidence)
    expected = [line for line in sound[: math.ceil(len(lines) / 2)] if line not in held_out]
    encoding, first = job_from(raw).data.task.encoding(data.tokenizer), data.corpus_sizes[0]
    stored = [(data.source[index], data.target[index]) for index in range(first, sum(data.corpus_sizes))]
    assert expected and sorted(stored) == sorted(encoding.pair_ids(line, parses[line].text) for line in expected)


def test_a_catalogue_corpus_keeps_its_dev_and_test_sets_and_models_are_found_beside_the_job_file(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    content = {"extends": "cpu-quick", "data": {"train": [{"files": "multi30k:train", "distill": "a+b+en-de/3"}]}}
    data = load_job(str(write_yaml(tmp_path / "job.yaml", content))).data
    assert data.training_corpora[0].distill == f"{tmp_path}/a+{tmp_path}/b+en-de/3"
    names = Counter(each.corpus.names[0] for split in ("train", "dev", "test") for each in data.readings(split))
    assert names == {"multi30k:train": 1, "multi30k:dev": 1, "multi30k:test": 1}
    assert not data.augment
    assert not job_from(job_of({"files": "mine.tsv"}, {"files": "multi30k:train", "distill": "a"})).data.readings("dev")


@pytest.mark.parametrize(
    ("entry", "data", "message"),
    [
        ({"distill": "MODEL"}, {"dev": None}, "only synthetic pairs for en-de.*Give data.dev"),
        ({"back_translate": "MODEL"}, {}, "back_translate: .* does not translate from de to en"),
        ({"distill": "MODEL", "back_translate": "MODEL"}, {}, "cannot share an entry"),
        ({"keep": 0.5}, {}, r"data\.train\.0\.keep is only for an entry with"),
        ({"distill": "MODEL", "beam": 0}, {}, r"data\.train\.0\.beam must be between"),
        ({"distill": "/nowhere"}, {}, "distill: /nowhere is not a model folder"),
        ({"distill": "MODEL"}, {"dev": [{"files": "x", "distill": "y"}]}, "references that people wrote"),
    ],
)
def test_what_cannot_work_is_refused_before_the_job_starts(entry, data, message, tmp_path, en_de):
    entry = {key: en_de if value == "MODEL" else value for key, value in entry.items()}
    files = {"files": write_lines(tmp_path / "mono.txt", ["one two"])}
    with pytest.raises(BadInput, match=message):
        job = job_from(job_of(files | entry, **{"dev": write_tsv(tmp_path / "dev.tsv", toy_pairs(3))} | data))
        check_inputs(job)
        locate_teachers([job])


@pytest.fixture(scope="module")
def en_de(tmp_path_factory):
    return str(untrained_model(tmp_path_factory.mktemp("en-de") / "model"))
