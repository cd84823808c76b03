import bz2
import gzip
import io
import lzma
import os
import sys
import threading
from importlib import import_module

import pytest

from workers.base.errors import BadInput
from workers.textfiles.encodings import whole_text
from workers.textfiles.limits import MAX_LINE_CHARACTERS
from workers.textfiles.lines import lines_of, read_lines
from workers.textfiles.streams import Input

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")

COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, zstd.compress]


class Trickle(io.BytesIO):
    """A pipe that delivers one byte at a time."""

    def read1(self, size=-1):
        return self.read(1)


def stream_lines(stream, name, encoding=None):
    yield from lines_of(Input(stream, name), encoding)


def lines(content, encoding=None):
    return list(stream_lines(io.BytesIO(content), "input", encoding))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", []),
        (b"\xef\xbb\xbf", []),
        (b"\n", [""]),
        (b"a\n\n b \n\n", ["a", "", " b ", ""]),
        (b"a\nb", ["a", "b"]),
        ("a\u0a00b".encode(), ["a\u0a00b"]),
        (b"a\r\nb\r\r\nc\n", ["a", "b", "c"]),
        (b"a\r\rb\r", ["a", "", "b"]),
        (b"a\rb\nc\n", ["a\rb", "c"]),
        (b"ca\0t\nab\0\ncd\0\n", ["ca\0t", "ab\0", "cd\0"]),
        ("a\u2028b\u2029c\x85d\fe\n".encode(), ["a\u2028b\u2029c\x85d\fe"]),
        ("\ufeffa\n\ufeffb\n".encode(), ["a", "b"]),
    ],
)
def test_lines_end_only_where_the_file_ends_them(content, expected):
    assert lines(content) == expected
    assert list(stream_lines(Trickle(content), "input")) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_names_the_encoding(encoding):
    content = "\ufeffGrüße 🐈\r\n猫\r\n".encode(encoding)
    assert lines(content) == lines(content, "cp1252") == ["Grüße 🐈", "猫"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-be"])
def test_a_pipe_may_break_off_inside_a_mark_or_a_character(encoding):
    content = "\ufeffGrüße 🐈\r\n猫\r\n".encode(encoding)
    assert list(stream_lines(Trickle(content), "input")) == ["Grüße 🐈", "猫"]


@pytest.mark.parametrize("named", [None, "cp1252"])
@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("\ufeffGrüße\n".encode() + "Tür\n".encode("cp1252"), 2),
        ("\ufeffa\ud800b\n".encode("utf-16-le", "surrogatepass"), 1),
        (("\ufeff" + "plain\n" * 20_000 + "a\ud800b\n").encode("utf-16-be", "surrogatepass"), 20_001),
        ("Hi\n".encode("utf-16-le"), 1),
        ("ѹ\x85ü\x85 zebra ,🐈#\n".encode("utf-16-be"), 1),
    ],
    ids=["legacy after a mark", "half a character", "half a character, late", "too short", "unclear byte order"],
)
def test_what_cannot_be_decoded_for_sure_is_refused(content, line, named):
    with pytest.raises(BadInput, match=f"input, line {line}: this is not .* Save it as UTF-8"):
        lines(content, named)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("café", "cp1252"),
        ("Россия\n", "cp1251"),
        ("C:\\猫\n", "shift_jis"),
        ("猫\n", "iso2022_jp"),
        ("Hi\n", "utf-16-le"),
    ],
)
def test_a_named_encoding_is_used_as_named(text, encoding):
    assert lines(text.encode(encoding), encoding) == [text.strip()]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["Hello there", "Привет, добрый вечер", "今日は、とても良い天気です。"])
def test_utf16_without_a_mark_is_not_taken_for_utf8(encoding, text):
    assert lines(f"{text}\n{text}\n".encode(encoding)) == [text, text]


def test_utf16_that_begins_with_a_nul_is_not_taken_for_utf32():
    assert lines("\ufeff\0 Grüße 猫\n".encode("utf-16-le")) == ["\0 Grüße 猫"]


def test_a_legacy_encoding_is_refused_with_its_line_until_it_is_named():
    content = b"plain\n" * 20_000 + "Grüße\n".encode("cp1252")
    with pytest.raises(BadInput, match=r"input, line 20001: .*--encoding cp1252 \(data.encoding"):
        lines(content)
    assert lines(content, "cp1252")[-1] == "Grüße"


def test_naming_a_legacy_encoding_does_not_garble_a_utf8_file_beside_it():
    assert lines("Grüße\n".encode(), "cp1252") == ["Grüße"]


@pytest.mark.parametrize("encoding", ["klingon", "rot13", "hex"])
def test_an_unknown_encoding_is_refused(encoding):
    with pytest.raises(BadInput, match="not a known encoding"):
        lines(b"a\n", encoding)


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_compression_is_recognised_by_content_and_all_members_are_read(compress):
    assert list(stream_lines(Trickle(compress(b"a\n") + compress(b"b\n")), "input")) == ["a", "b"]


@pytest.mark.parametrize("compress", [bytes, *COMPRESSORS])
def test_a_file_that_was_unpacked_or_packed_again_under_its_old_name_is_read(write, compress):
    assert list(read_lines(write("a.gz", compress(b"a\nb\n")))) == ["a", "b"]


def test_the_frame_that_pzstd_writes_first_is_skipped(write):
    assert list(read_lines(write("a.zst", b"\x50\x2a\x4d\x18\x04\0\0\0size" + zstd.compress(b"a\n")))) == ["a"]


@pytest.mark.parametrize(("name", "content"), [("a.zst", b"plain text\n"), ("a.txt", b"BZh9 is no archive\n")])
def test_text_that_passes_for_an_archive_is_refused(write, name, content):
    with pytest.raises(BadInput, match=f"{name}: reading failed .*rename it"):
        list(read_lines(write(name, content)))


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_damaged_archive_is_refused(compress, write):
    packed = compress(b"".join(b"line %d\n" % number for number in range(5000)))
    with pytest.raises(BadInput, match=r"bad\.txt.*damaged"):
        list(read_lines(write("bad.txt", packed[:12] + b"\xff" * 40 + packed[52:])))


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_truncated_archive_is_refused(compress, write):
    packed = compress(b"".join(b"line %d\n" % number for number in range(5000)))
    with pytest.raises(BadInput, match=r"cut\.txt.*cut short"):
        list(read_lines(write("cut.txt", packed[:-10])))


def test_a_text_is_held_whole_only_up_to_its_limit():
    content = "ü\n".encode() * 50_000
    assert whole_text(Input(io.BytesIO(content), "page"), None, 100_000, "HTML") == content.decode()
    with pytest.raises(BadInput, match="page is over the limit of 99,999 characters for HTML"):
        whole_text(Input(io.BytesIO(content), "page"), None, 99_999, "HTML")


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(BadInput, match="absent: no such file"):
        list(read_lines(tmp_path / "absent"))
    with pytest.raises(BadInput, match="is a folder"):
        list(read_lines(tmp_path))


@pytest.mark.timeout(10)
def test_a_pipe_is_answered_line_by_line():
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as stream, os.fdopen(writing, "wb", buffering=0) as sink:
        arriving = stream_lines(stream, "standard input")
        for line in ("", "B", "Grüße"):
            sink.write(f"{line}\n".encode())
            assert next(arriving) == line


def test_a_named_pipe_is_read(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    threading.Thread(target=fifo.write_bytes, args=[gzip.compress(b"a\nb\n")], daemon=True).start()
    assert list(read_lines(fifo)) == ["a", "b"]


@pytest.mark.timeout(10)
def test_an_endless_line_is_refused_at_the_limit():
    class Endless(io.BytesIO):
        def read1(self, size=-1):
            return self.read(size) or b"x" * size

    with pytest.raises(BadInput, match="line 2 is over the limit of 1,000,000"):
        list(stream_lines(Endless(b"short\n"), "input"))


def test_a_file_with_returns_only_may_be_longer_than_the_line_limit():
    line, count = b"x" * 999, MAX_LINE_CHARACTERS // 500
    assert lines((line + b"\r") * count) == [line.decode()] * count
    with pytest.raises(BadInput, match="one kind of line end"):
        lines((line + b"\r") * count + b"a\nb\n")
