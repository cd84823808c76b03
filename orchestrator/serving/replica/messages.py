"""The endpoint's requests and replies, and their limits."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, WithJsonSchema, model_validator

from model.config import MAX_ALPHA
from orchestrator.serving.replica.served_models import AUTO
from workers.translation.results import WordPair

MAX_ITEMS = 256
MAX_ITEM_CHARACTERS = 10_000
MAX_REQUEST_CHARACTERS = 50_000
MAX_BEAM = 32
MAX_GLOSSARY_TERMS = 2000
MAX_NAME_CHARACTERS = 4096
# A scored pair is never split, and attention grows with the square of its length.
MAX_SCORED_TOKENS = 1024
# A client waits for a whole document. Only a Word file may be large, for the sake of its pictures.
MAX_FILE_BYTES = 10_000_000
MAX_TEXT_FILE_BYTES = 2_000_000
MAX_WORD_XML_BYTES = 10_000_000
MAX_DOCUMENT_CHARACTERS = 500_000
MAX_FILE_NAME_CHARACTERS = 150
MAX_FILE_WARNINGS = 100

Name = Annotated[str, Field(max_length=MAX_NAME_CHARACTERS)]
Terms = Annotated[
    dict[str, str],
    Field(max_length=MAX_GLOSSARY_TERMS, description="Source terms and their translations. In a form, as JSON."),
]


@dataclass(frozen=True)
class Upload:
    name: str
    content: bytes

    @staticmethod
    def of(path: str, content: bytes) -> "Upload":
        """The name is shown in errors and saved under, so it loses its folders and what cannot be seen."""
        name = "".join(filter(str.isprintable, re.split(r"[/\\]", path)[-1])).strip()
        return Upload(name[-MAX_FILE_NAME_CHARACTERS:] or "the file", content)


class KeyedRequest(BaseModel):
    # An option that was ignored would be a silently wrong answer.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    api_key: str | None = Field(None, description="Needed if the endpoint has a key and no bearer token is sent.")


class RoutedRequest(KeyedRequest):
    source: Name = Field(AUTO, description="With auto, it is detected for a translation, and else is the only one.")
    model: Name | None = Field(None, description="Picks among models of one language pair; the first by default.")

    @property
    def is_auto(self) -> bool:
        return self.source.lower() == AUTO


class TargetedRequest(RoutedRequest):
    target: Name | None = Field(None, description="May be left out when the served models leave one choice.")


class TextsRequest(KeyedRequest):
    q: str | list[str] = Field(
        description=f"A text, or a list of up to {MAX_ITEMS}. An item may have {MAX_ITEM_CHARACTERS:,} characters, "
        f"and all together {MAX_REQUEST_CHARACTERS:,}.",
        examples=["A dog runs."],
    )

    @property
    def texts(self) -> list[str]:
        return _within_limits("q", self.q)

    def shaped(self, values: list[Any]) -> Any:
        """One value for a text, and a list of them for a list."""
        return values[0] if isinstance(self.q, str) else values

    @model_validator(mode="after")
    def _has_texts(self) -> Self:
        if not self.q:
            raise ValueError("q is empty")
        _within_limits("q", self.q)
        return self


class DetectRequest(TextsRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"q": "A dog runs."}]})


class ModelRequest(RoutedRequest, TextsRequest):
    pass


class PairRequest(TargetedRequest, ModelRequest):
    pass


class FileRequest(TargetedRequest):
    file: Annotated[InstanceOf[Upload], WithJsonSchema({"type": "string", "format": "binary"})]
    glossary: Terms = {}


class SearchRequest(ModelRequest):
    alternatives: int = Field(0, ge=0, le=MAX_BEAM, description="At most one fewer than the beam come back.")
    beam: int | None = Field(None, ge=1, le=MAX_BEAM, description="The model's own by default.")
    alpha: float | None = Field(None, ge=0, le=MAX_ALPHA, description="The length penalty's exponent.")


class ParseRequest(SearchRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"q": "Rain fell."}]})

    tokenized: bool = Field(False, description="If true, an item is one sentence, with spaces between its words.")
    format: Literal["brackets", "json"] = Field("brackets", description="Of each tree.")


class TranslateRequest(PairRequest, SearchRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"q": "A dog runs.", "source": AUTO}]})

    format: Literal["text", "html"] = "text"
    scores: bool = Field(False, description="Also give the scores of the translation and its alternatives.")
    alignments: bool = Field(False, description="Also say which source word each translated word came from.")
    prefix: str = Field("", description="How the translation must begin.")
    glossary: Terms = {}
    split_sentences: bool = Field(True, description="If false, each line is one segment.")


class ScoreRequest(PairRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"q": "A dog runs.", "translation": "Ein Hund läuft."}]})

    translation: str | list[str] = Field(description=f"Shaped like q. Each side may have {MAX_SCORED_TOKENS} tokens.")

    @property
    def translations(self) -> list[str]:
        return _within_limits("translation", self.translation)

    @model_validator(mode="after")
    def _is_paired(self) -> Self:
        if type(self.q) is not type(self.translation) or len(self.texts) != len(self.translations):
            raise ValueError("q and translation must be two texts, or two lists of one length")
        return self


def _within_limits(field: str, value: str | list[str]) -> list[str]:
    texts = [value] if isinstance(value, str) else value
    if len(texts) > MAX_ITEMS:
        raise ValueError(f"{field} has {len(texts)} items, and the limit is {MAX_ITEMS}")
    lengths = list(map(len, texts))
    if max(lengths, default=0) > MAX_ITEM_CHARACTERS or sum(lengths) > MAX_REQUEST_CHARACTERS:
        raise ValueError(f"{field} may have {MAX_ITEM_CHARACTERS} characters an item, {MAX_REQUEST_CHARACTERS} in all")
    return texts


class ModelReply(BaseModel):
    model: str = Field(description="The exact model that answered: name/version for a registered one.")


class Scores(BaseModel):
    score: float = Field(description="What the search ranks by: the log-probability over the length penalty.")
    log_probability: float


class DetectedLanguage(BaseModel):
    language: str
    confidence: float = Field(description="From 0 to 100.")


class FileReply(ModelReply):
    translatedFileUrl: str = Field(description="It needs no key, and expires.")
    warnings: list[str] = Field(description="Reasons to doubt the translation, each with its place.")
    detectedLanguage: DetectedLanguage | None = Field(None, description="If source is auto.")


class TranslateReply(ModelReply):
    """When q is a list, every field but `model` is a list by item."""

    translatedText: str | list[str]
    warnings: list[str] | list[list[str]] = Field(description="Reasons to doubt the translation.")
    detectedLanguage: DetectedLanguage | list[DetectedLanguage] | None = Field(None, description="If source is auto.")
    alternatives: list[str] | list[list[str]] | None = None
    scores: list[Scores] | list[list[Scores]] | None = Field(None, description="The translation's come first.")
    alignments: list[WordPair] | list[list[WordPair]] | None = Field(None, description="Spans, in code points.")


class ScoreReply(ModelReply):
    log_probability: float | list[float] = Field(description="The natural log of P(translation | q).")


class PhraseReply(BaseModel):
    label: str
    start: int
    end: int = Field(description="One past its last word.")


class TreeReply(Scores):
    brackets: str
    words: list[str]
    phrases: list[PhraseReply] = Field(description="In the order in which they open, without the root.")
    confidence: float = Field(description="The geometric mean of the probabilities of the tree's symbols.")


class ParseReply(ModelReply):
    """When q is a list, every field but `model` is a list by item."""

    tree: str | TreeReply | list[str | TreeReply]
    warnings: list[str] | list[list[str]]
    alternatives: list[str | TreeReply] | list[list[str | TreeReply]] | None = None


class ErrorReply(BaseModel):
    error: str


def first_problem(kind: type[KeyedRequest], problems: list[Any]) -> str:
    """Of a pydantic error. It names the field, and leaves the user's text out."""
    problem = problems[0]
    field = problem["loc"][0] if problem["loc"] else None
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    if problem["type"] == "extra_forbidden":
        return f"{str(field)[:50]} is not a known field; the fields are {', '.join(kind.model_fields)}"
    if field in ("q", "translation") and problem["type"] != "missing":
        return f"{field} must be a string or a list of strings"
    if field == "file":
        return "file must be a file, with its name, in a multipart form"
    return f"{field or 'body'}: {problem['msg']}"
