"""What LibreTranslate's clients ask of a server before they use it."""

from collections.abc import Sequence
from typing import Any

from orchestrator.serving.replica.language_list import name_of, spellings
from orchestrator.serving.replica.messages import MAX_ITEM_CHARACTERS
from orchestrator.serving.replica.served_models import AUTO, ServedModel, serving
from workers.base.language import Language
from workers.documents.kinds import SUFFIXES
from workers.tasks import TRANSLATION

# How long a page should wait after a keystroke before it asks.
TYPING_PAUSE_MILLISECONDS = 500


def frontend_settings(models: Sequence[ServedModel], has_key: bool) -> dict[str, Any]:
    first = next(iter(serving(TRANSLATION, models)), None)
    target = spellings(models)[Language.of(first.directions.first.target)] if first else None
    return {
        "charLimit": MAX_ITEM_CHARACTERS,
        "frontendTimeout": TYPING_PAUSE_MILLISECONDS,
        "apiKeys": has_key,
        "keyRequired": has_key,
        "suggestions": False,
        "filesTranslation": first is not None,
        "supportedFilesFormat": list(SUFFIXES) if first else [],
        "language": {
            "source": {"code": AUTO, "name": "Detect the language"},
            "target": {"code": target, "name": name_of(target)} if target else None,
        },
    }


def specification(openapi: dict[str, Any]) -> dict[str, Any]:
    """Dialect accepts a server only if this document has that very title."""
    about = {"title": "LibreTranslate", "description": "LibreTranslate's interface, as Transduce implements it."}
    return openapi | {"info": openapi["info"] | about}
