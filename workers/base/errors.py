"""The failures that users are told about in words, without a traceback."""


class BadInput(ValueError):
    """The user can mend this. The message names the file, line or key, and the remedy. Exit status 2."""


class OptionNeeded(BadInput):
    """Made of the problem, and then advice that names an option. One who has no such option gives other advice."""

    def __str__(self) -> str:
        return " ".join(self.args)


class WorkFailed(RuntimeError):
    """The input was acceptable, but the work could not be done. Exit status 1."""


class Diverged(WorkFailed):
    """Training left the finite numbers, and would do so again."""


class DiskFull(WorkFailed):
    """A job's storage has no room left."""


class Halted(WorkFailed):
    """Training was asked to stop early, and did so with a checkpoint."""


class Superseded(WorkFailed):
    """A later attempt has taken the run over, and this one must leave it alone."""
