"""What a model may be called. Checked before a job starts, and so without importing MLflow."""

import re

from workers.base.errors import BadInput

MODEL_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


def check_model_name(name: str) -> None:
    if not MODEL_NAME.fullmatch(name):
        raise BadInput(f"{name!r} cannot name a model. Use up to 100 letters, digits, dots, hyphens and underscores.")
