"""The manual agrees with the code. `make docs` checks the links between its pages."""

import re
import shlex
import tomllib
from functools import cache
from pathlib import Path

import pytest
from markdown.extensions.toc import slugify
from markdown_it import MarkdownIt
from typer.main import get_command

from jobs.cli import app
from scripts.reference_pages import commands, documented_keys, pages

ROOT = Path(__file__).parents[2]
PACKAGES = ("jobs", "dashboards", "orchestrator", "workers", "model")
SOURCE_PATH = re.compile(rf"({'|'.join(PACKAGES)}|benchmarks|examples|scripts|tests)/[\w./-]*")
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
EVERY_PAGE = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]


@cache
def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def tokens(page, *kinds):
    return [token for block in parsed(page) for token in (block, *(block.children or ())) if token.type in kinds]


def test_the_generated_pages_are_current():
    for path, text in pages().items():
        assert path.read_text(encoding="utf-8") == text, f"{path.name} is stale. Run: make reference"


def test_every_key_and_option_has_a_description():
    assert [key.name for keys in documented_keys().values() for key in keys if not key.meaning] == []
    every = commands(get_command(app))
    assert [name for name, command in every if not all(each.help for each in (command, *command.params))] == []


def test_the_reference_has_a_keys_values_default_and_rules():
    rows = {row.split("`")[1]: row for text in pages().values() for row in text.splitlines() if row.startswith("| `")}
    assert "| `1` |" in rows["train.zero_stage"]
    assert rows["train.zero_stage"].endswith("*Takes: integer ≥ 0 and ≤ 3.* *Rules: layout.* |")
    assert rows["model.norm"].endswith("*Takes: `post`, `pre`.* *Rules: fixed, parent's.* |")
    assert rows["model.dropout"].endswith("*Rules: fixed, inherited.* |")
    assert "| `false` | Drops a pair" in rows["data.clean.drop_copies"]
    assert rows["search.space.*.uniform"].endswith("*Takes: pair.* |")


def test_every_page_is_in_the_menu_and_the_overview():
    menu = str(tomllib.loads((ROOT / "zensical.toml").read_text())["project"]["nav"])
    overview = {link.attrs["href"] for link in tokens(ROOT / "docs/README.md", "link_open")} | {"README.md"}
    names = {str(page.relative_to(ROOT / "docs")) for page in MANUAL}
    assert set(re.findall(r"[\w/-]+\.md", menu)) == names == overview


def test_links_and_pictures_lead_somewhere_as_plain_markdown():
    """The site's build sees neither the pages at the top of the repository, nor whether a picture exists."""
    anchors = {
        page: {slugify(title, "-") for title in re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)}
        for page in EVERY_PAGE
    }
    broken = []
    for page in EVERY_PAGE:
        for token in tokens(page, "link_open", "image"):
            link = token.attrs.get("href") or token.attrs["src"]
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            is_whole = target.exists() and (not anchor or anchor in anchors[target])
            if not (is_whole or ("://" in link and token.type == "link_open")):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_source_paths_that_the_manual_names_exist():
    spans = {token.content for page in MANUAL for token in tokens(page, "code_inline")}
    paths = [span for span in spans if SOURCE_PATH.fullmatch(span)]
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []


def test_pages_that_the_source_names_exist():
    files = [file for name in PACKAGES for end in ("py", "html", "yaml") for file in (ROOT / name).rglob(f"*.{end}")]
    named = {page for file in files for page in re.findall(r"docs/[\w/-]+\.md", file.read_text(encoding="utf-8"))}
    assert named and [page for page in named if not (ROOT / page).exists()] == []


def test_job_keys_that_the_manual_names_exist():
    known = {key.name for key in documented_keys()["job"]}
    text = "".join(page.read_text(encoding="utf-8") for page in EVERY_PAGE)
    named = set(re.findall(r"(?<![\w./-])(?:data|model|train|decode)\.[a-z_.]*[a-z]\b", text))
    file_names = {"train.en", "train.de", "train.en.gz", "train.de.gz", "data.md", "model.md", "model.json", "model.py"}
    assert named - known - file_names == set()


@pytest.mark.parametrize("page", EVERY_PAGE, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_use_commands_and_options_that_exist(page):
    known = dict(commands(get_command(app)))
    scripts = "".join(block.content for block in tokens(page, "fence") if block.info in ("sh", "console"))
    for line in re.findall(r"(?:^|[|$\w] )(transduce [^|\n]*)", scripts.replace("\\\n", " "), re.MULTILINE):
        words = shlex.split(line, comments=True)
        command = known.get(" ".join(words[:2])) or known[" ".join(words[:3])]
        options = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= options, line
