"""A place in `storage`: a path on a disk, or a key in S3. Work is always done on local files."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

from filelock import FileLock

from workers.base.files import atomic_file, atomic_folder, build_once
from workers.base.home import transduce_home

S3 = "s3://"
S3_URI = re.compile(r"s3://[\w.-]+(/[^/?#\x00-\x1f]+)*/?")
# Without credentials or a region, the AWS library would ask the cloud metadata address for them.
NO_METADATA_CALLS = {"AWS_EC2_METADATA_DISABLED": "true"}
CHUNK_BYTES = 2**23


def is_uri(text: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", text) is not None


@dataclass(frozen=True)
class Location:
    address: str

    def __str__(self) -> str:
        return self.address

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.address.rstrip('/')}/{name}")

    @property
    def name(self) -> str:
        return self.address.rstrip("/").rpartition("/")[2]

    @property
    def is_local(self) -> bool:
        return not self.address.startswith(S3)

    @property
    def path(self) -> str:
        """As `filesystem` knows it."""
        return self.address if self.is_local else self.address.removeprefix(S3).rstrip("/")

    @property
    def filesystem(self) -> Any:
        return _filesystem(None if self.is_local else self.path.partition("/")[0])

    def exists(self) -> bool:
        return Path(self.path).exists() if self.is_local else self._info().type.name != "NotFound"

    def children(self) -> list["Location"]:
        if self.is_local:
            with suppress(FileNotFoundError):
                return [self / each.name for each in sorted(Path(self.path).iterdir())]
            return []
        from pyarrow.fs import FileSelector

        found = self.filesystem.get_file_info(FileSelector(self.path, allow_not_found=True))
        return [self / name for name in sorted(info.base_name for info in found)]

    def read_bytes(self) -> bytes:
        if self.is_local:
            return Path(self.path).read_bytes()
        with self.filesystem.open_input_stream(self.path, compression=None) as stream:
            return bytes(stream.read())

    def write_bytes(self, content: bytes) -> None:
        if self.is_local:
            Path(self.path).parent.mkdir(parents=True, exist_ok=True)
            Path(self.path).write_bytes(content)
            return
        with self.filesystem.open_output_stream(self.path, compression=None) as stream:
            stream.write(content)

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            if not self.is_local:
                (self.filesystem.delete_file if self._info().is_file else self.filesystem.delete_dir)(self.path)
            elif (path := Path(self.path)).is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()

    @contextmanager
    def writing_file(self, writer: str = "") -> Iterator[IO[bytes]]:
        """Like `atomic_file`."""
        if self.is_local:
            Path(self.path).parent.mkdir(parents=True, exist_ok=True)
            with atomic_file(Path(self.path).resolve(), writer) as stream:
                yield stream
            return
        from pyarrow.fs import copy_files

        with _scratch() as folder:
            with (draft := folder / "draft").open("wb") as stream:
                yield stream
            # In one call: a stream that an interruption closes would publish the half that it has.
            copy_files(str(draft), self.path, _filesystem(None), self.filesystem, chunk_size=CHUNK_BYTES)

    @contextmanager
    def writing_folder(self, seal: str) -> Iterator[Path]:
        """Yields an empty folder whose files take this one's place if the block succeeds.

        S3 cannot rename, so there the file `seal` goes last, and a folder counts as whole once it has that file.
        """
        if self.is_local:
            with atomic_folder(Path(self.path)) as draft:
                yield draft
            return
        with _scratch() as draft:
            yield draft
            self.upload(draft, seal)

    def upload(self, folder: Path, seal: str) -> None:
        """Makes this a copy of the files in `folder`."""
        files = sorted(filter(Path.is_file, folder.iterdir()), key=lambda file: file.name == seal)
        if self.is_local:
            with atomic_folder(Path(self.path)) as draft:
                for file in files:
                    shutil.copyfile(file, draft / file.name)
            return
        self.remove()
        for file in files:
            key = f"{self.path}/{file.name}"
            with file.open("rb") as content, self.filesystem.open_output_stream(key, compression=None) as stream:
                shutil.copyfileobj(content, stream, CHUNK_BYTES)

    @contextmanager
    def fetched(self) -> Iterator[Path]:
        """This file or folder on the local disk, until the block ends."""
        if self.is_local:
            yield Path(self.path)
            return
        with _scratch() as folder:
            self._download(folder / self.name)
            yield folder / self.name

    def cached(self, version: str = "") -> Path:
        """This file or folder on the local disk, under its own name. A node downloads each `version` once."""
        if self.is_local:
            return Path(self.path)
        info = self._info()
        key = f"{self.address} {version} {info.size} {info.mtime_ns if info.is_file else ''}"
        folder = transduce_home() / "cache" / hashlib.sha256(key.encode()).hexdigest()[:20]
        return build_once(folder, lambda draft: self._download(draft / self.name)) / self.name

    def _info(self) -> Any:
        return self.filesystem.get_file_info(self.path)

    def _download(self, destination: Path) -> None:
        if self._info().type.name == "Directory":
            destination.mkdir()
            for child in self.children():
                child._download(destination / child.name)
            return
        with self.filesystem.open_input_stream(self.path, compression=None) as stream, destination.open("wb") as file:
            shutil.copyfileobj(stream, file, CHUNK_BYTES)


@contextmanager
def _scratch() -> Iterator[Path]:
    """Not in the system's temporary folder, which is often memory."""
    (parent := transduce_home() / "cache").mkdir(parents=True, exist_ok=True)
    for abandoned in parent.glob(".scratch-*/files"):  # by a killed process, whose lock went with it
        with suppress(OSError), FileLock(abandoned.with_name("lock"), timeout=0):
            shutil.rmtree(abandoned.parent)
    with (
        tempfile.TemporaryDirectory(prefix=".scratch-", dir=parent, ignore_cleanup_errors=True) as folder,
        FileLock(Path(folder) / "lock"),
    ):
        (files := Path(folder) / "files").mkdir()
        yield files


@cache
def _filesystem(bucket: str | None) -> Any:
    from pyarrow import fs

    if bucket is None:
        return fs.LocalFileSystem()
    for name, value in NO_METADATA_CALLS.items():
        os.environ.setdefault(name, value)
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return fs.S3FileSystem(
        endpoint_override=endpoint or None,
        region=region or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket)),
        connect_timeout=10,
        request_timeout=120,
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=5),
    )
