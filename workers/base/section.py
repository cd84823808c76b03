"""The base of every configuration section."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Frozen, and refuses unknown keys. Job files are validated as strict JSON, so lists may fill tuples."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
