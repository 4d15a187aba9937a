"""Reading text, and writing so that a file is either whole or not there."""

import gzip
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from discover_core.errors import DiscoverError


def read_bytes(path: Path) -> bytes:
    """A file's content, unzipped if its name ends in .gz."""
    try:
        data = path.read_bytes()
        return gzip.decompress(data) if path.suffix.lower() == ".gz" else data
    except (OSError, EOFError, zlib.error) as error:
        raise DiscoverError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def read_lines(path: Path) -> list[str]:
    """A UTF-8 file's lines, with any line ending."""
    text = read_bytes(path).decode("utf-8-sig", errors="replace")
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


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A hidden path to write a file or folder at. It takes the place of `path` only on success."""
    path = Path(os.path.abspath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write a whole file or leave the old one."""
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
