"""A run's paths are in the TRANSDUCE_HOME that it was last submitted from. That may have been moved or copied since."""

import os
from pathlib import Path

from orchestrator.tracking.run_state import RunState
from workers.base.home import transduce_home


def in_this_home(path: str, former_home: str) -> str:
    """Any other path or text comes back as it is."""
    if not Path(path).is_relative_to(former_home):
        return path
    return str(transduce_home() / Path(path).relative_to(former_home))


def if_in_this_home(path: str, former_home: str) -> str:
    """The former place stands unless this home has the file. The run may be a colleague's."""
    moved = in_this_home(path, former_home)
    return moved if moved != path and os.path.exists(moved) else path  # noqa: PTH110 (Path's would raise)


def with_model_here(state: RunState) -> RunState:
    if not (folder := state.model_folder):
        return state
    # The first release recorded no home. Unless the job set its storage, it is the one above runs/ID/model.
    return state | RunState(model_folder=if_in_this_home(folder, state.home or folder.rsplit("/", 3)[0]))
