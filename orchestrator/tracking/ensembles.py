"""Turns a MODEL argument that may be `A+B` into verified folders."""

from dataclasses import dataclass
from pathlib import Path

from orchestrator.tracking.model_folders import LocatedModel, locate_model
from workers.base.directions import Direction, Directions
from workers.models.ensembles import member_references, shared_directions


@dataclass(frozen=True)
class LocatedEnsemble:
    """One model, or several that can work together."""

    members: list[LocatedModel]
    directions: Directions

    @property
    def name(self) -> str:
        return "+".join(member.name for member in self.members)

    @property
    def folders(self) -> list[Path]:
        return [member.folder for member in self.members]

    def direction(self, source: str | None, target: str | None) -> Direction:
        """In the user's spelling where there is one, which may choose among a file's regional languages."""
        own = self.directions.pick(source, target, self.name)
        return Direction(source or own.source, target or own.target)


def locate_ensemble(reference: str) -> LocatedEnsemble:
    references = member_references(reference)
    members = list(map(locate_model, references))
    abouts = [member.description for member in members]
    return LocatedEnsemble(members, shared_directions(list(zip(references, abouts, strict=True))))
