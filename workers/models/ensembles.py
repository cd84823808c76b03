"""MODEL `A+B`: several models that predict together."""

from collections.abc import Sequence
from pathlib import Path

from workers.base.directions import Directions
from workers.base.errors import BadInput
from workers.models.folder import ModelDescription

MAX_MEMBERS = 16
_S3 = "s3://"


def member_references(reference: str) -> list[str]:
    """One, unless it names an ensemble. A plus sign in the name of a folder, here or on S3, joins nothing."""
    members: list[str] = []
    pieces = reference.split("+")
    while pieces:
        for count in range(min(len(pieces), MAX_MEMBERS), 0, -1):
            if count == 1 or _is_one_folder(pieces[:count]):
                members.append("+".join(pieces[:count]))
                pieces = pieces[count:]
                break
    if len(members) > 1 and (not all(members) or len(members) > MAX_MEMBERS):
        raise BadInput(
            f"{reference[:200]!r} is no ensemble. Join 2 to {MAX_MEMBERS} models with +, as in en-de/1+en-de/2."
        )
    return members


def _is_one_folder(pieces: list[str]) -> bool:
    """Or was meant to be, so that a mistyped path is named whole."""
    if pieces[0].startswith(_S3):
        return not any(piece.startswith(_S3) for piece in pieces[1:])
    try:
        path, before = Path("+".join(pieces)).expanduser(), pieces[-1].partition("/")[0]
        return path.is_dir() or bool(before and Path("+".join([*pieces[:-1], before])).expanduser().is_dir())
    except (OSError, RuntimeError):
        return False


def shared_directions(members: Sequence[tuple[str, ModelDescription]]) -> Directions:
    """Those of an ensemble, from its members' names and descriptions. Refuses models that cannot work together."""
    first, about = members[0]
    for name, other in members[1:]:
        if (other.tokenizer_sha256, other.model.outputs) != (about.tokenizer_sha256, about.model.outputs):
            raise BadInput(
                f"{first} and {name} have different tokenizers, so they cannot form an ensemble. "
                "Train one with the other's, as data.tokenizer."
            )
    others = [other.directions for _, other in members[1:] if other.directions != about.directions]
    if not others:
        return about.directions
    cues = {direction: about.directions.cue(direction) for direction in about.directions.fitting()}
    shared = {each: cue for each, cue in cues.items() if all(o.has(each) and o.cue(each) == cue for o in others)}
    if not shared:
        names, is_cued_apart = (
            " and ".join(name for name, _ in members),
            any(all(o.has(d) for o in others) for d in cues),
        )
        cause = "are told their direction by different tokens" if is_cued_apart else "share no direction"
        raise BadInput(f"{names} {cause}, so they cannot form an ensemble.")
    return Directions.cued(shared)
