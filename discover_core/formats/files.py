"""Reading text, and writing so that a file is either whole or not there."""

import gzip
import hashlib
import io
import os
import re
import shutil
import uuid
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from discover_core.errors import DiscoverError

LARGEST_UNZIPPED = 2 * 10**9
"""Bytes. The largest entries of the PDB have about a quarter of this."""
_ALWAYS_UNZIPPED, _HIGHEST_RATIO = 10**8, 500
"""Past 100 MB, a file that grows 500-fold holds little but one repeated line. Real ones grow 3 to 100-fold."""


def unzipped(data: bytes, path: Path) -> bytes:
    """A file's bytes, unzipped if its name ends in .gz. One that outgrows the limits is refused as soon as it does."""
    if path.suffix.lower() != ".gz":
        return data
    packed, content = io.BytesIO(data), io.BytesIO()
    try:
        with gzip.open(packed) as file:
            while content.write(file.read(1 << 22)):
                if content.tell() > min(LARGEST_UNZIPPED, max(_ALWAYS_UNZIPPED, _HIGHEST_RATIO * packed.tell())):
                    raise DiscoverError(
                        f"{path}: past the limit for gzip files, which is {LARGEST_UNZIPPED / 1e9:g} GB unzipped, or "
                        f"{_HIGHEST_RATIO} times the zipped size. If it really is this large, unzip it first."
                    )
    except (OSError, EOFError, zlib.error) as error:
        raise DiscoverError(f"{path}: {error}") from error
    return content.getvalue()


def read_bytes(path: Path) -> bytes:
    """A file's content, unzipped if its name ends in .gz."""
    try:
        return unzipped(path.read_bytes(), path)
    except OSError as error:
        raise DiscoverError(f"{path}: {error.strerror}") from error


def read_lines(path: Path) -> list[str]:
    """A file's lines, with any line ending. It is UTF-8, or UTF-16 with the mark that Excel and PowerShell write."""
    data = read_bytes(path)
    text = data.decode("utf-16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig", errors="replace")
    text = re.sub(r"\0\s*(?=[>#]|\Z)", "\n", text)  # MMseqs2 ends each file with a NUL, and people join its files.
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
    """The files at any depth, in order. Links are followed, but no folder is entered twice. A file has none."""
    files: list[Path] = []
    entered = set()
    for top, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(top)) in entered:
            folders.clear()
            continue
        entered.add(real)
        # A link to a folder above would bring in all its neighbours. Of two ways to a folder, the real one goes first.
        folders[:] = sorted(
            (name for name in folders if not Path(real).is_relative_to(os.path.realpath(Path(top, name)))),
            key=lambda name: (Path(top, name).is_symlink(), name),
        )
        files += (Path(top, name) for name in names)
    return sorted(files)


def is_taken(path: Path) -> bool:
    """Whether anything but an empty folder is there."""
    return path.exists() and (not path.is_dir() or any(path.iterdir()))


def stamp(path: Path) -> str:
    """Changes whenever a file does, or anything under a folder: by names, sizes and times, without reading."""
    files = files_under(path) or [path]
    states = [(str(file), state.st_size, state.st_mtime_ns) for file in files if (state := _state(file))]
    return hashlib.sha256(repr(states).encode()).hexdigest()[:16]


def content_digest(path: Path) -> str:
    """As `stamp`, but by content, so that moving or copying changes nothing."""
    files = [file for file in files_under(path) or [path] if file.is_file()]
    return hashlib.sha256(b"".join(hashlib.sha256(file.read_bytes()).digest() for file in files)).hexdigest()[:16]


def _state(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:  # Gone, or a link that leads nowhere or to itself.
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
    """Write a whole UTF-8 file or leave the old one. It is gzipped if its name ends in .gz."""
    data = text.encode()
    with staged(path) as draft:
        draft.write_bytes(gzip.compress(data, mtime=0) if path.suffix.lower() == ".gz" else data)
