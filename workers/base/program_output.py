"""Other programs' output, cut down to what belongs in a message."""

import re

TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# A frame of a traceback, with its indented source lines. After the last one comes the exception.
FRAME = re.compile(r'^ +File ".*", line \d+.*\n(?: .*\n)*', re.MULTILINE)
MAX_CHARACTERS = 800


def without_terminal_codes(text: str) -> str:
    return TERMINAL_CODES.sub("", text)


def opening(text: str, most: int = MAX_CHARACTERS) -> str:
    """At most its first `most` characters, ending on a whole word if it has one."""
    text = without_terminal_codes(text).strip()
    return text if len(text) <= most else f"{text[: most - 1].rsplit(maxsplit=1)[0]}…"


def last_words(log: str) -> str:
    """The exception of its last traceback, or else its last whole lines."""
    *before, rest = FRAME.split(without_terminal_codes(log).rstrip())
    if before:
        return opening(rest)
    lines = rest.split("\n")
    kept = lines.pop()
    while lines and len(lines[-1]) + len(kept) < MAX_CHARACTERS:
        kept = f"{lines.pop()}\n{kept}"
    return opening(kept)
