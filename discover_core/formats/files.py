"""Reading text, and writing so that a file is either whole or not there."""

import gzip
import hashlib
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from discover_core.errors import DiscoverError


def unzipped(data: bytes, path: Path) -> bytes:
    """A file's bytes, unzipped if its name ends in .gz."""
    try:
        return gzip.decompress(data) if path.suffix.lower() == ".gz" else data
    except (OSError, EOFError, zlib.error) as error:
        raise DiscoverError(f"{path}: {error}") from error


def read_bytes(path: Path) -> bytes:
    """A file's content, unzipped if its name ends in .gz."""
    try:
        return unzipped(path.read_bytes(), path)
    except OSError as error:
        raise DiscoverError(f"{path}: {error.strerror}") from error


def read_lines(path: Path) -> list[str]:
    """A UTF-8 file's lines, with any line ending."""
    text = read_bytes(path).decode("utf-8-sig", errors="replace").removesuffix("\0")  # MMseqs2 ends its files so.
    if "\0" in text:
        raise DiscoverError(f"{path}: not UTF-8 text. Save it as plain text in UTF-8.")
    return text.splitlines()


def plain_suffix(path: Path) -> str:
    """The lower-case ending that tells a file's format.

    >>> plain_suffix(Path("1abc.CIF.gz"))
    '.cif'
    """
    return Path(path.name.lower().removesuffix(".gz")).suffix


def plain_stem(path: Path) -> str:
    """A file's name without its format's ending and .gz."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def files_under(folder: Path) -> list[Path]:
    """The files at any depth, through links too, in order. There are none under a file."""
    return sorted(Path(top, name) for top, _, names in os.walk(folder, followlinks=True) for name in names)


def is_taken(path: Path) -> bool:
    """Whether anything but an empty folder is there."""
    return path.exists() and (not path.is_dir() or any(path.iterdir()))


def stamp(path: Path) -> str:
    """Changes whenever a file does, or anything under a folder: by names, sizes and times, without reading."""
    files = files_under(path) or [path]
    states = [(str(file), state.st_size, state.st_mtime_ns) for file in files if (state := _state(file))]
    return hashlib.sha256(repr(states).encode()).hexdigest()[:16]


def _state(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A hidden path to write a file or folder at. It takes the place of `path` only on success."""
    path = Path(os.path.abspath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        if error.strerror and str(error.filename or draft).startswith(str(draft)):
            error.filename = str(path)
        raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write a whole file or leave the old one."""
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
