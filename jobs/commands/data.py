"""`transduce data`: look at a corpus before training on it."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jobs.terminal.console import JsonOption, print_json, results, say
from workers.base.errors import BadInput
from workers.corpora.mends import described, skipped_and_mended

if TYPE_CHECKING:
    from workers.corpora.corpus_config import ReadOptions

app = typer.Typer(help="Inspect and convert corpora.", no_args_is_help=True)

# JSON lets these stand bare, but many readers would end the line at U+0085 or U+2028.
_BARE_CONTROLS = re.compile("[\x7f-\x9f\u2028\u2029]")


def _reading_flag(declaration: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(declaration, help=text, metavar=metavar, rich_help_panel="Reading", show_default=False)


DataArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA...", help="One file with both sides, two aligned files, or a name like multi30k:test."
    ),
]
SourceOption = Annotated[str, typer.Option("--source", metavar="LANGUAGE", help="Source language, such as en.")]
TargetOption = Annotated[
    str, typer.Option("--target", metavar="LANGUAGE", help="Target language, such as de; tree for a treebank.")
]
FormatOption = Annotated[
    str | None, _reading_flag("--format", "text, tsv, csv, xlsx, json, jsonl, parquet, tmx, xliff, po, sgml or xml.")
]
EncodingOption = Annotated[str | None, _reading_flag("--encoding", "For text that is not Unicode, such as cp1252.")]
ColumnsOption = Annotated[
    str | None, _reading_flag("--columns", "Two names, or positions counted from 1.", "SOURCE,TARGET")
]
HeaderOption = Annotated[bool | None, _reading_flag("--header/--no-header", "Whether a table starts with names.")]
DelimiterOption = Annotated[str | None, _reading_flag("--delimiter", "What separates fields, such as ';' or tab.")]
QuotingOption = Annotated[bool | None, _reading_flag("--quoting/--no-quoting", "Whether quotes enclose fields.")]
SheetOption = Annotated[str | None, _reading_flag("--sheet", "A workbook's sheet, by name or position.")]
ReferenceOption = Annotated[str | None, _reading_flag("--reference", "Whose translation to take from a WMT file.")]


def read_options(context: typer.Context) -> "ReadOptions":
    """The reading flags of the running command. Each parameter must be named like its field of ReadOptions."""
    from workers.corpora.corpus_config import ReadOptions

    given = {name: context.params.get(name) for name in ReadOptions.model_fields}
    if given["columns"] is not None:
        columns = [column.strip() for column in given["columns"].split(",")]
        if len(columns) != 2:
            raise BadInput("--columns takes two names or positions, such as --columns en,de or --columns 2,3.")
        given["columns"] = tuple(int(column) if column.isdecimal() else column for column in columns)
    return _validated(ReadOptions, given)


@app.command()
def inspect(
    context: typer.Context,
    data: DataArgument,
    source: SourceOption,
    target: TargetOption,
    held_out: Annotated[
        list[str] | None,
        typer.Option(
            "--held-out", metavar="DATA", help="A dev or test set to check for overlap; join two files with a comma."
        ),
    ] = None,
    max_length: Annotated[
        int, typer.Option(min=1, help="Longest side, in words. Training counts subword pieces, which are more.")
    ] = 256,
    max_length_ratio: Annotated[
        float | None, typer.Option(help="Drop pairs with one side this many times as long as the other.")
    ] = None,
    format: FormatOption = None,
    encoding: EncodingOption = None,
    columns: ColumnsOption = None,
    header: HeaderOption = None,
    delimiter: DelimiterOption = None,
    quoting: QuotingOption = None,
    sheet: SheetOption = None,
    reference: ReferenceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Report what each cleaning rule would drop, the lengths, and signs of misalignment or wrong languages."""
    from workers.corpora.corpus_config import CleaningRules
    from workers.tasks import task_of

    options, task, languages = read_options(context), task_of(target), (source, target)
    rules = _validated(CleaningRules, {"max_length_ratio": max_length_ratio})
    held_out_sets = [[name] if Path(name).exists() else name.split(",") for name in held_out or ()]
    held_out_pairs = (
        pair
        for names in held_out_sets
        for pair in task.pairs(task.files(names, languages), languages, options, Counter())
    )
    screening = task.screening(rules, languages, held_out_pairs)
    for pair in screening.keep(task.pairs(task.files(data, languages), languages, options, screening.skipped)):
        if any(len(side) > max_length and len(side.split()) > max_length for side in (pair.source, pair.target)):
            screening.drop("too_long", pair)
    report = screening.report()
    report["rules"]["too_long"] |= {"limit": max_length, "unit": "words"}
    if as_json:
        print_json(report)
    else:
        results.print("\n".join(_report_lines(report, checked_overlap=bool(held_out))))


@app.command()
def export(
    context: typer.Context,
    data: DataArgument,
    source: SourceOption,
    target: TargetOption,
    format: FormatOption = None,
    encoding: EncodingOption = None,
    columns: ColumnsOption = None,
    header: HeaderOption = None,
    delimiter: DelimiterOption = None,
    quoting: QuotingOption = None,
    sheet: SheetOption = None,
    reference: ReferenceOption = None,
) -> None:
    """Print the pairs as they are read, as JSON Lines of source and target. Pairs with an empty side are left out."""
    from workers.base.pair import has_empty_side
    from workers.tasks import task_of

    options, task, languages = read_options(context), task_of(target), (source, target)
    counts: Counter[str] = Counter()
    encode = json.JSONEncoder(ensure_ascii=False).encode
    check = task.language_check(languages)
    written = 0
    for pair in task.pairs(task.files(data, languages), languages, options, counts):
        if has_empty_side(pair):
            counts["empty"] += 1
            continue
        record = encode({"source": pair.source, "target": pair.target})
        record = _BARE_CONTROLS.sub(lambda control: json.dumps(control[0])[1:-1], record)
        sys.stdout.buffer.write(f"{record}\n".encode())
        check.add([pair])
        written += 1
    sys.stdout.buffer.flush()
    skipped, mended = skipped_and_mended(counts)
    notes = (f" {label}: {described(found)}." for label, found in (("Left out", skipped), ("Mended", mended)) if found)
    say(f"Pairs written: {written:,}.{''.join(notes)}")
    # Nothing else shows that unnamed columns or files are the wrong way round.
    for warning in check.conclude()[1]:
        say(f"Warning: {warning}")


def _validated(section: Any, flags: dict[str, Any]) -> Any:
    from pydantic import ValidationError

    try:
        return section(**flags)
    except ValidationError as error:
        first = error.errors()[0]
        flag = str(first["loc"][0]).replace("_", "-")
        raise BadInput(f"--{flag}: {first['msg'].removeprefix('Value error, ')}.") from error


def reading_notes(skipped: dict[str, int], mended: dict[str, int]) -> Iterator[str]:
    if skipped:
        yield f"Skipped while reading: {described(skipped)}"
    if mended:
        yield f"Pairs mended while reading: {described(mended)}"


def _report_lines(report: dict[str, Any], checked_overlap: bool) -> Iterator[str]:
    yield f"{report['source']} -> {report['target']}: {report['read']:,} pairs read, {report['kept']:,} kept"
    yield from reading_notes(report["skipped"], report["mended"])
    yield f"\n{'Rule':<14}{'Would drop':>10}  {'State':<7}Job key"
    notes = {
        "length_ratio": f" (over {report['rules'].get('length_ratio', {}).get('limit', 0):g} to 1)",
        "overlap": "" if checked_overlap else " (not checked: give --held-out)",
        "too_long": f" (over {report['rules']['too_long']['limit']} words; a lower bound, as training counts pieces)",
    }
    for name, rule in report["rules"].items():
        state = "on" if rule["enabled"] else "off"
        yield f"{name:<14}{rule['would_drop']:>10,}  {state:<7}{rule['key']}{notes.get(name, '')}"
    for name, rule in report["rules"].items():
        if rule["lines"]:
            more = ", ..." if rule["would_drop"] > len(rule["lines"][:10]) else ""
            yield f"\n{name}, by line: {', '.join(map(str, rule['lines'][:10]))}{more}"
        for example in rule["examples"]:
            yield f"{example['line']:>10}  {example['source'] or '(empty)'}"
            yield f"{'':>10}  {example['target'] or '(empty)'}"
    yield from _length_lines(report["lengths"], report["read"])
    yield ""
    yield from [f"Warning: {warning}" for warning in report["warnings"]] or ["No warnings."]


def _length_lines(sides: dict[str, dict[str, Any]], total: int) -> Iterator[str]:
    yield (f"\n{'Words':<10}" + "".join(f"{name:>11}{'':22}" for name in sides)).rstrip()
    for measure in ("mean", "median", "p95", "p99", "max"):
        yield (f"{measure:<10}" + "".join(f"{side[measure]:>11,}{'':22}" for side in sides.values())).rstrip()
    for bins in zip(*(side["histogram"] for side in sides.values()), strict=True):
        if any(side["count"] for side in bins):
            low, high = bins[0]["from"], bins[0]["to"]
            label = f"{low}+" if high is None else f"{low}-{high}" if high else "0"
            bars = "".join(f"{side['count']:>11,} {'#' * round(20 * side['count'] / total):<21}" for side in bins)
            yield f"{label:<10}{bars}".rstrip()
