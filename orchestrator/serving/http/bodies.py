"""Reads a request's fields from JSON, a form or the query string, and checks its key."""

import codecs
import logging
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from pydantic import ValidationError
from pydantic_core import from_json
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from orchestrator.base.access import KeyDigest
from orchestrator.serving.http.uploads import brings_file, check_size
from orchestrator.serving.replica.messages import KeyedRequest, Upload, first_problem
from workers.base.errors import BadInput

MAX_FORM_FIELDS = 32
TEXT_FIELDS = ("q", "translation")
JSON, FORM, MULTIPART = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"

Asked = TypeVar("Asked", bound=KeyedRequest)

# Its warnings quote the body.
logging.getLogger("python_multipart").setLevel(logging.CRITICAL)


def read_request(request: Request, body: bytes, kind: type[Asked], keys: Sequence[KeyDigest]) -> Asked:
    check_size(request, body)
    media_type, options = parse_options_header(request.headers.get("content-type", ""))
    media_type = media_type.lower()
    from_json_body: dict[str, Any] = {}
    files: list[tuple[str, Upload]] = []
    pairs = _url_encoded(request.scope["query_string"])
    if media_type == MULTIPART.encode():
        form, files = _multipart(body, options.get(b"boundary"), brings_file(request))
        pairs += form
    elif media_type == FORM.encode() and not body.lstrip().startswith(b"{"):  # `curl -d` labels JSON as a form
        pairs += _url_encoded(body)
    elif body or not pairs:
        from_json_body = _json_object(body, "The body")
    # A browser sends a text area's line ends as CRLF.
    pairs = [(name, value.replace("\r\n", "\n")) for name, value in pairs]
    fields = _once_each([*pairs, *files, *from_json_body.items()])
    # LibreTranslate's clients send a null or an empty field for an option that they do not use.
    fields = {name: value for name, value in fields.items() if name in TEXT_FIELDS or value not in (None, "")}
    if keys:
        _check_key(keys, fields.get("api_key"), request.headers.get("authorization", ""))
    if isinstance(fields.get("glossary"), str) and "glossary" not in from_json_body:
        fields["glossary"] = _json_object(fields["glossary"].encode(), "glossary")
    try:
        # Only a form has to spell numbers and truth values as text.
        return kind.model_validate(fields, strict=all(name == "api_key" for name, _ in pairs))
    except ValidationError as error:
        raise BadInput(first_problem(kind, error.errors())) from None


def _check_key(keys: Sequence[KeyDigest], field: object, authorization: str) -> None:
    scheme, _, token = authorization.partition(" ")
    # Headers are decoded as Latin-1, whatever the client meant.
    token = token.encode("latin-1").decode(errors="replace").strip() if scheme.lower() == "bearer" else ""
    offered = [value for value in (field, token) if value]
    if not offered:
        raise BadInput("This endpoint needs its key, in the field api_key or as a bearer token.")
    if not any(isinstance(value, str) and key.accepts(value) for value in offered for key in keys):
        raise HTTPException(403, "Invalid API key")  # Dialect knows a wrong key by these very words


def _json_object(content: bytes, name: str) -> dict[str, Any]:
    try:
        value = from_json(content.removeprefix(codecs.BOM_UTF8), cache_strings=False)
    except ValueError as error:
        raise BadInput(f"{name} is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise BadInput(f"{name} must be a JSON object.")
    return value


def _url_encoded(content: bytes) -> list[tuple[str, str]]:
    try:
        return parse_qsl(content.decode(), keep_blank_values=True, errors="strict", max_num_fields=MAX_FORM_FIELDS)
    except ValueError:
        raise BadInput(f"A form or query string must be in UTF-8, with at most {MAX_FORM_FIELDS} fields.") from None


def _multipart(
    body: bytes, boundary: bytes | None, takes_file: bool
) -> tuple[list[tuple[str, str]], list[tuple[str, Upload]]]:
    fields: list[Field] = []
    files: list[tuple[str, Upload]] = []
    ended: list[bool] = []

    def keep(file: File) -> None:
        if files or not takes_file:
            raise ValueError("a file too many")
        file.file_object.seek(0)
        upload = Upload.of((file.file_name or b"").decode(errors="replace"), file.file_object.read())
        files.append(((file.field_name or b"").decode(), upload))

    try:
        # No user's file is written to disk.
        limits = {"MAX_FIELDS": MAX_FORM_FIELDS, "UPLOAD_ERROR_ON_BAD_CTE": True, "MAX_MEMORY_FILE_SIZE": None}
        parser = FormParser(MULTIPART, fields.append, keep, lambda: ended.append(True), boundary, config=limits)
        parser.write(body)
        parser.finalize()
        if not ended:
            raise ValueError("cut short")
        return [((field.field_name or b"").decode(), (field.value or b"").decode()) for field in fields], files
    except ValueError:
        allowed = f"{'one' if takes_file else 'no'} file and at most {MAX_FORM_FIELDS} fields"
        raise BadInput(f"A multipart form must be complete, in UTF-8, with {allowed}.") from None


def _once_each(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    fields = {}
    for name, value in pairs:
        if name in fields:
            raise BadInput(f"{name[:50]} is given twice. Several texts go in a JSON list.")
        fields[name] = value
    return fields
