"""`transduce evaluate` and `score`"""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from jobs.commands import data as reading
from jobs.commands.shared.model_argument import locate_ensemble, open_model
from jobs.commands.shared.options import Alpha, BatchSize, Beam, Device, Engine, Ensemble, Source, Target
from jobs.terminal.console import JsonOption, print_json, results, say
from workers.base.errors import BadInput
from workers.corpora.mends import skipped_and_mended
from workers.engines.length_batches import BATCH_SIZE

if TYPE_CHECKING:
    from workers.corpora.corpus_config import ReadOptions
    from workers.metrics.scorer import Report

Lowercase = Annotated[bool, typer.Option("--lowercase", help="Ignore case.")]
Tokenize = Annotated[
    str | None,
    typer.Option(
        help="sacreBLEU's 13a, intl, char, zh or none; or moses, which with --lowercase is Multi30k's usual BLEU. "
        "Default: by the language, or the references' script."
    ),
]


def evaluate(
    context: typer.Context,
    model: Ensemble,
    data: reading.DataArgument,
    output: Annotated[Path | None, typer.Option(help="Write the translations or trees here.")] = None,
    source: Source = None,
    target: Target = None,
    engine: Engine = "pytorch",
    device: Device = "auto",
    beam: Beam = None,
    alpha: Alpha = None,
    batch_size: BatchSize = BATCH_SIZE,
    tokenize: Tokenize = None,
    lowercase: Lowercase = False,
    format: reading.FormatOption = None,
    encoding: reading.EncodingOption = None,
    columns: reading.ColumnsOption = None,
    header: reading.HeaderOption = None,
    delimiter: reading.DelimiterOption = None,
    quoting: reading.QuotingOption = None,
    sheet: reading.SheetOption = None,
    reference: reading.ReferenceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Translate or parse a test set, and score the result. Needs no cluster."""
    from workers.metrics.scores import check_tokenizer, perplexity
    from workers.tasks import task_of

    located = locate_ensemble(model)
    languages = located.direction(source, target)
    task = task_of(languages[1])
    if (tokenize or lowercase) and "bleu" not in task.measures:
        raise BadInput(f"--tokenize and --lowercase are for BLEU, and {model} is a {task.model_noun}.")
    if tokenize:
        check_tokenizer(tokenize)
    pairs = read_test_set(data, languages, reading.read_options(context))
    if output:
        _check_writable(output, task.files(data, languages))

    from workers.tasks.evaluation import measure

    opened = open_model(located.folders, device, engine).towards(*languages)
    sentences = measure(opened, pairs, opened.search_config(beam, alpha), batch_size)
    outputs = [sentence.output for sentence in sentences]
    if output:
        output.write_text("".join(f"{line}\n" for line in outputs), encoding="utf-8")
    for warning, count in Counter(w for sentence in sentences for w in sentence.warnings).items():
        say(f"In {count} of {len(pairs)} sentences, {warning}.")
    surprise = perplexity(sum(s.log_probability for s in sentences), sum(s.tokens for s in sentences))
    scorer = task.scorer([target for _, target in pairs], languages[1])
    _print_report(scorer.report(outputs, tokenize, lowercase), as_json, perplexity=surprise)


def read_test_set(data: Sequence[str], languages: tuple[str, str], options: "ReadOptions") -> list[tuple[str, str]]:
    """Unfiltered. Says what was skipped or mended, and if the sides seem to be the wrong way round."""
    from workers.tasks import task_of

    task, counts = task_of(languages[1]), Counter[str]()
    pairs = list(task.pairs(task.files(data, languages), languages, options, counts))
    for note in reading.reading_notes(*skipped_and_mended(counts)):
        say(f"{note}.")
    check = task.language_check(languages)
    check.add(pairs)
    for warning in check.conclude()[1]:
        say(f"Warning: {warning}")
    return [(pair.source, pair.target) for pair in pairs]


def _check_writable(output: Path, inputs: tuple[Path, ...]) -> None:
    if output.is_dir() or not output.absolute().parent.is_dir():
        raise BadInput(f"--output {output} must be a file in a folder that exists.")
    if output.exists() and any(map(output.samefile, inputs)):
        raise BadInput(f"--output {output} would overwrite the test set.")


def score(
    output: Annotated[Path, typer.Argument(help="Translations or trees, one to a line; - for standard input.")],
    references: Annotated[list[Path], typer.Argument(metavar="REFERENCE...", help="One file per reference.")],
    metric: Annotated[Literal["bleu", "f1"], typer.Option(help="f1 scores trees as EVALB does.")] = "bleu",
    prm: Annotated[
        Path | None, typer.Option(metavar="FILE", help="EVALB's parameters. Default: COLLINS.prm's.")
    ] = None,
    tokenize: Tokenize = None,
    lowercase: Lowercase = False,
    target: Annotated[
        str | None,
        typer.Option(metavar="LANGUAGE", help="Picks the tokeniser's rules. Default: what the reference reads as."),
    ] = None,
    encoding: reading.EncodingOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a file of translations with sacreBLEU and the paper's tokenised BLEU, or a file of trees with F1."""
    if metric == "f1":
        if tokenize or lowercase or target:
            raise BadInput("--tokenize, --lowercase and --target are for BLEU, and not for --metric f1.")
        _score_trees(output, references, prm, encoding, as_json)
        return
    if prm:
        raise BadInput("--prm is for trees, so it needs --metric f1.")
    from workers.corpora.checks.wrong_language import likely_language
    from workers.metrics.scores import tokenizer_for
    from workers.metrics.text_scorer import text_report
    from workers.textfiles.lines import read_lines

    outputs = list(read_lines(Path("/dev/stdin") if str(output) == "-" else output, encoding))
    lines = [list(read_lines(path, encoding)) for path in references]
    for path, reference in zip(references, lines, strict=True):
        if len(reference) != len(outputs):
            raise BadInput(f"{output} has {len(outputs)} lines, but {path} has {len(reference)}. They must be aligned.")
        if len({all(unicodedata.is_normalized("NFC", line) for line in side) for side in (outputs, reference)}) > 1:
            say(f"Warning: only one of {output} and {path} is in Unicode's NFC form, so equal words may not match.")
    written = [line for reference in lines for line in reference if line]
    # A guess at the language is good enough for Moses's rules, but the script is certain.
    tokenize = tokenize or tokenizer_for(target or "", written)
    _print_report(text_report(outputs, lines, target or likely_language(written), tokenize, lowercase), as_json)


def _score_trees(output: Path, references: list[Path], prm: Path | None, encoding: str | None, as_json: bool) -> None:
    """Several references are parts of one treebank."""
    from workers.corpora.treebanks import read_trees, resolve_treebank
    from workers.metrics.evalb import COLLINS, read_parameters, score_trees
    from workers.metrics.tree_scorer import read_predictions, tree_report

    files = resolve_treebank(list(map(str, references)))
    gold = [tree for tree, _ in read_trees(files, encoding)]
    if not gold:
        raise BadInput(f"No trees in {references[0]}.")
    outputs = read_predictions(output, len(gold), encoding)
    _print_report(tree_report(score_trees(outputs, gold, read_parameters(prm) if prm else COLLINS)), as_json)


def _print_report(report: "Report", as_json: bool, **more: float) -> None:
    if as_json:
        print_json(report.figures | more)
    else:
        results.print("\n".join([*report.lines, *(f"{name} {value:.2f}" for name, value in more.items())]))
