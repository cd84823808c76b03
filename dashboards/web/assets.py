"""The files that pages load: our own, and Plotly from its Python package."""

import hashlib
import re
from functools import cache
from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

from dashboards.reports.html import STATIC

PLOTLY = Path(str(files("plotly") / "package_data" / "plotly.min.js"))
FILES = {path.name: path for path in [*STATIC.iterdir(), PLOTLY]}

router = APIRouter()


@cache
def _version() -> str:
    stamps = sorted((name, path.stat().st_mtime_ns) for name, path in FILES.items())
    return hashlib.sha256(repr(stamps).encode()).hexdigest()[:10]


def asset_url(name: str) -> str:
    """It changes with the files, so browsers may keep them for good."""
    return f"/static/{_version()}/{name}"


@cache
def unused_style_ids() -> list[str]:
    """Plotly adds a style sheet for maps, which our content policy would refuse, unless its id is taken."""
    return re.findall(r'getElementById\("([0-9a-f]{64})"\)', PLOTLY.read_text(encoding="utf-8"))


@router.get("/static/{version}/{name}")
def static(name: str) -> FileResponse:
    if name not in FILES:
        raise HTTPException(404)
    return FileResponse(FILES[name], headers={"Cache-Control": "private, max-age=31536000, immutable"})
