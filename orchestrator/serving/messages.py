"""The endpoint's requests and replies, and their limits."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from model.config import MAX_ALPHA

MAX_BODY_BYTES = 1_000_000
MAX_ITEMS = 256
MAX_ITEM_CHARACTERS = 10_000
MAX_REQUEST_CHARACTERS = 50_000
MAX_BEAM = 32


class TranslateRequest(BaseModel):
    # An option that was ignored would be a silently wrong answer.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    q: str | list[str] = Field(description="A text or a list of texts. Each line is translated as one sentence.")
    source: str = Field("auto", description="May be left out when the served models leave one choice.")
    target: str | None = Field(None, description="May be left out when the served models leave one choice.")
    model: str | None = Field(None, description="Picks among models of one language pair; the first by default.")
    beam: Annotated[int, Field(ge=1, le=MAX_BEAM)] | None = None
    alpha: Annotated[float, Field(ge=0, le=MAX_ALPHA)] | None = None
    # LibreTranslate's clients send these two.
    format: Annotated[str, Field(pattern="^text$")] = "text"
    api_key: str | None = None

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        if not self.q:
            raise ValueError("q is empty")
        if len(self.texts) > MAX_ITEMS:
            raise ValueError(f"q has {len(self.texts)} items, and the limit is {MAX_ITEMS}")
        lengths = list(map(len, self.texts))
        if max(lengths) > MAX_ITEM_CHARACTERS or sum(lengths) > MAX_REQUEST_CHARACTERS:
            raise ValueError(f"q may have {MAX_ITEM_CHARACTERS} characters an item and {MAX_REQUEST_CHARACTERS} in all")
        return self


class TranslateReply(BaseModel):
    translatedText: str | list[str]
    model: str = Field(description="The exact model that answered: name/version for a registered one.")
    warnings: list[str] | list[list[str]] = Field(description="Shaped like q: reasons to doubt each translation.")


class ErrorReply(BaseModel):
    error: str


def first_problem(problems: list[Any]) -> str:
    """Of a pydantic error. It names the field, and leaves the user's text out."""
    problem = problems[0]
    field = problem["loc"][0] if problem["loc"] else None
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    if problem["type"] == "extra_forbidden":
        return f"{str(field)[:50]} is not a known field; the fields are {', '.join(TranslateRequest.model_fields)}"
    if field == "q" and problem["type"] != "missing":
        return "q must be a string or a list of strings"
    return f"{field or 'body'}: {problem['msg']}"
