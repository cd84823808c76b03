"""`transduce quickstart`"""

import json
import re
import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from jobs.commands.shared.options import Address
from jobs.terminal.console import JsonOption, print_json, results, say
from workers.base.errors import WorkFailed

if TYPE_CHECKING:
    from orchestrator.spec.job import Job

SYNTHETIC_SENTENCES = (
    "The dog sees the cat.",
    "Today the old man gives the child a red book.",
    "The woman sleeps because the small dog has found the ball.",
)
REAL_SENTENCES = (
    "A man in a blue shirt is riding a bicycle down the street.",
    "Two children are playing with a dog in the snow.",
    "A woman is reading a book on a bench in the park.",
)
SHARDED = ["train.workers=2", "train.zero_stage=2", "train.gpus_per_worker=0"]
TEST_SENTENCES_PER_REQUEST = 100


def quickstart(
    data: Annotated[str, typer.Option(metavar="NAME", help="The corpus: synthetic or multi30k.")] = "synthetic",
    exit_after: Annotated[bool, typer.Option("--exit", help="Stop the stack at the end.")] = False,
    address: Address = None,
    as_json: JsonOption = False,
) -> None:
    """Run the whole path: train on 2 sharded workers, register, serve, and query."""
    from jobs.files.job_files import load_job

    job = load_job("quickstart" if data == "synthetic" else "cpu-quick", [f"data.name={json.dumps(data)}", *SHARDED])
    if exit_after and _serves_other_models(f"{data}-en-de"):
        say("Other models are being served, so the stack will stay up.")
        exit_after = False
    try:
        _run(job, data, address, as_json, staying_up=not exit_after)
    except typer.Exit:  # Ctrl-C, after which the job goes on
        exit_after = False
        raise
    finally:
        if exit_after:
            _stop_unless_busy()
    if data == "synthetic":
        say("\nThat corpus is a toy. For real English-German text, run: transduce quickstart --data multi30k")


def _serves_other_models(name: str) -> bool:
    from orchestrator.cluster.ray_api import embedded_cluster
    from orchestrator.serving.deploy.served_record import served_references

    others = [each for each in served_references() if re.split("[@/]", each)[0] != name]
    return bool(others and embedded_cluster())


def _stop_unless_busy() -> None:
    from jobs.commands.stack import down
    from orchestrator.cluster.job_status import recent_jobs

    if any(job["status"] == "running" for job in recent_jobs(1000)):
        say("Other jobs are running, so the stack stays up. `transduce down` stops it, and them.")
    else:
        down()


def _run(job: "Job", data: str, address: str | None, as_json: bool, staying_up: bool) -> None:
    from jobs.commands.shared.connection import connect, print_urls, urls
    from jobs.terminal.job_progress import follow, print_status, raise_unless_succeeded
    from orchestrator.base.access import KEY_VARIABLE, users_key
    from orchestrator.client.submission import submit
    from orchestrator.cluster.job_status import describe
    from orchestrator.kinds.train.train_kind import train_request
    from orchestrator.serving.deploy.control import add_model
    from workers.corpora.catalogue import CATALOGUE, catalogue_files
    from workers.corpora.reader import read_pairs
    from workers.metrics.scores import score_corpus

    name = f"{data}-en-de"
    say(f"Corpus {data}: {CATALOGUE[data].description}")
    submitted = submit(train_request(job, name), address, connect)
    say(f"Training on 2 workers with ZeRO stage 2, as job {submitted.job_id}. Watch it at {urls(None)['dashboard']}")
    record = follow(submitted)
    raise_unless_succeeded(record)

    promotion = describe(record)["promotion"]
    kept = "" if promotion["promoted"] else f", from the earlier {name}/{promotion['champion']}"
    say(f"Deploying {name}@champion{kept}...")
    cluster = connect(address, restore=False)  # adding a model brings the others back too
    endpoint, version = add_model(cluster, f"{name}@champion", say), f"{name}/{promotion['champion']}"
    sentences = list(SYNTHETIC_SENTENCES if data == "synthetic" else REAL_SENTENCES)
    translations = dict(zip(sentences, _ask(endpoint, version, sentences), strict=True))
    test = list(read_pairs(catalogue_files(data, "test", "en", "de"), "en", "de"))
    scores = score_corpus(_ask(endpoint, version, [pair.source for pair in test]), [[pair.target for pair in test]])

    if as_json:
        extra = {"urls": urls(cluster), "translations": translations, "test_bleu": scores.bleu}
        print_json(describe(record) | extra)
        return
    print_status(describe(record), as_json=False)
    measured = f"{len(test)} sentences, over HTTP{kept}"
    results.print(f"{'test':<10} BLEU {scores.bleu:.2f}, chrF {scores.chrf:.2f} ({measured})\n")
    for sentence, translation in translations.items():
        results.print(f"  {sentence}\n  -> {translation}")
    results.print()
    print_urls(cluster)
    body = json.dumps({"q": sentences[0], "source": "en", "target": "de", "model": name})
    key = f' -H "Authorization: Bearer ${KEY_VARIABLE}"' if users_key() else ""
    results.print(f"\ncurl {endpoint}/translate -H 'Content-Type: application/json'{key} -d {shlex.quote(body)}")
    if staying_up:
        say("\nThe stack stays up until you run: transduce down")


def _ask(endpoint: str, model: str, sentences: list[str]) -> list[str]:
    import httpx

    from orchestrator.base.access import users_key

    # The references are line by line, as `evaluate` takes them.
    fields = {"source": "en", "target": "de", "model": model, "split_sentences": False, "api_key": users_key()}
    translations = []
    for start in range(0, len(sentences), TEST_SENTENCES_PER_REQUEST):
        body = {"q": sentences[start : start + TEST_SENTENCES_PER_REQUEST]} | fields
        try:
            reply = httpx.post(f"{endpoint}/translate", json=body, timeout=300, trust_env=False)
        except httpx.HTTPError as error:
            raise WorkFailed(f"The endpoint at {endpoint} did not translate: {error}") from error
        if reply.is_error:
            raise WorkFailed(f"The endpoint at {endpoint} did not translate: {reply.text}")
        translations += reply.json()["translatedText"]
    return translations
