"""A failure's reason begins with what went wrong, and its cause goes by the kind of exception."""

import errno
import traceback

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from ray import exceptions
from ray.train.v2._internal.exceptions import WorkerHealthCheckFailedError

from orchestrator.cluster.ray_api import Attempt
from orchestrator.kinds.failures import WorkerFailed, cause_for, reason_for
from workers.base.errors import BadInput, DiskFull
from workers.base.program_output import last_words, opening


def trace_of(error):
    try:
        raise error
    except Exception:
        return traceback.format_exc()


def lost(error):
    return WorkerHealthCheckFailedError("A worker health check failed.", error)


@pytest.mark.parametrize(
    ("error", "cause", "beginning"),
    [
        (BadInput("out of memory.tsv has no pairs"), "bad_input", "out of memory.tsv"),
        (KeyError("No space left on device"), "", "KeyError: "),
        (DiskFull("The disk is full"), "disk_full", "The disk is full"),
        (OSError(errno.EDQUOT, "Quota"), "disk_full", "OSError: "),
        (PermissionError(errno.EACCES, "No"), "refused", "PermissionError: "),
        (exceptions.RayTaskError("f", trace_of(ValueError("odd")), ValueError("odd")), "", "ValueError: odd"),
        (WorkerFailed([torch.OutOfMemoryError("CUDA " * 999)], 2), "memory", "OutOfMemoryError: CUDA CUDA"),
        (WorkerFailed([lost(exceptions.OutOfMemoryError("Low"))], 2), "memory", "OutOfMemoryError: Low"),
        (WorkerFailed([RuntimeError("closed by peer"), lost(exceptions.ActorDiedError())], 2), "worker", "A worker's"),
    ],
)
def test_an_exception_gives_its_cause_and_reason(error, cause, beginning):
    assert cause_for(error) == cause
    assert reason_for(error).startswith(beginning) and len(reason_for(error)) < 900


@pytest.mark.parametrize(
    ("code", "beginning"),
    [(-9, "Its process was ended by SIGKILL"), (139, "Its process was ended by SIGSEGV"), (1, "ImportError: torch")],
)
def test_a_ray_job_says_what_ended_it(code, beginning):
    message = "Job entrypoint command failed, last available logs:\n\x1b[36m(pid=1)\x1b[0m step 1\n"
    attempt = Attempt("x-1", "FAILED", message + trace_of(ImportError("torch")), {}, code)
    assert attempt.ending.startswith(beginning)


@given(st.lists(st.lists(st.sampled_from(["word", "\x1b[31mred\x1b[0m"]), min_size=1, max_size=300), min_size=1))
def test_an_excerpt_has_whole_words_and_no_terminal_codes(lines):
    log = "\n".join(map(" ".join, lines))
    for excerpt in (last_words(log), opening(log)):
        assert 0 < len(excerpt) <= 800 and set(excerpt.removesuffix("…").split()) <= {"word", "red"}
    assert last_words(f"{log}\nThe end.").endswith("The end.")
