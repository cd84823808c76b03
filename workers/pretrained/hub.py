"""Downloads from the Hugging Face Hub. Its own library has the cache, the progress bars, tokens and offline mode."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import constants, errors, hf_hub_download, snapshot_download, try_to_load_from_cache

from workers.base.errors import BadInput, WorkFailed
from workers.pretrained.repository import CONFIG_FILE, SMALL_FILES, WEIGHT_PATTERNS, Repository


def commit_of(name: str, revision: str | None) -> str:
    """With no revision, one that has been downloaded will do."""
    with _explained(name):
        cached = None if revision else try_to_load_from_cache(name, CONFIG_FILE)
        return Path(
            cached if isinstance(cached, str) else hf_hub_download(name, CONFIG_FILE, revision=revision)
        ).parent.name


def download(name: str, commit: str) -> Path:
    """Only the files that are read: never code, and only one copy of the weights."""
    with _explained(name):
        folder = Path(hf_hub_download(name, CONFIG_FILE, revision=commit)).parent
        Repository(folder, f"hf:{name}").check_supported()  # before gigabytes are fetched
        if not constants.HF_HUB_OFFLINE:
            print(f"Fetching {name} from the Hugging Face Hub...", file=sys.stderr, flush=True)
            for patterns in WEIGHT_PATTERNS:
                snapshot_download(name, revision=commit, allow_patterns=[*SMALL_FILES, *patterns])
                if any(folder.glob(patterns[0])):
                    break
    return folder


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except errors.HFValidationError as error:
        raise BadInput(f"hf:{name} cannot name a model. {error}") from error
    except errors.GatedRepoError as error:
        raise BadInput(f"hf:{name} is gated. Accept its terms on its page, and set HF_TOKEN.") from error
    except errors.RepositoryNotFoundError as error:
        raise BadInput(f"The Hub has no model {name}. If it is private, set HF_TOKEN.") from error
    except errors.RevisionNotFoundError as error:
        raise BadInput(f"hf:{name} has no such revision.") from error
    except errors.RemoteEntryNotFoundError as error:
        raise BadInput(
            f"hf:{name} has no {CONFIG_FILE}, so it is not a model in the layout of transformers."
        ) from error
    except BadInput:
        raise
    except Exception as error:  # the library passes on those of its HTTP client, and of the disk
        cause = (
            "HF_HUB_OFFLINE is set"
            if constants.HF_HUB_OFFLINE
            else str(error.__cause__ or error).strip().partition("\n")[0]
        )
        raise WorkFailed(
            f"hf:{name} is not in the cache, and could not be downloaded ({cause}). "
            "Check the name and the connection, or give a folder that holds the model."
        ) from error
