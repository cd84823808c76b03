import pytest

from workers.corpora.config import ReadOptions
from workers.corpora.reading import read_pairs


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    """Saves one file, and reads it as a list of (source, target)."""

    def read(name, content, source="en", target="de", skipped=None, **options):
        pairs = read_pairs([write(name, content)], source, target, ReadOptions(**options), skipped)
        return [pair[:2] for pair in pairs]

    return read
