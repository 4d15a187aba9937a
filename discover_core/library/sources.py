"""Where templates come from: structure files, folders of them at any depth, and tar archives."""

import logging
import tarfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from discover_core.errors import DiscoverError
from discover_core.formats.files import files_under, plain_stem, plain_suffix, read_bytes, unzipped
from discover_core.formats.structure import STRUCTURE_SUFFIXES, is_structure_file, parse_chains
from discover_core.records import Chain
from discover_core.work import in_processes, progress

log = logging.getLogger(__name__)

_WORTH_A_PROCESS = 30_000_000
"""Bytes of structure files."""
_Content = tuple[Path, Callable[[], bytes]]
"""A structure file's path, and a function that gives its bytes."""


def _is_archive(path: Path) -> bool:
    return plain_suffix(path) in (".tar", ".tgz")


def _ignored(source: Path, count: int, what: str = f"that end in none of {' '.join(STRUCTURE_SUFFIXES)}") -> None:
    if count:
        log.info("%s: ignored %d files %s", source, count, what)


def find_structures(sources: Sequence[Path]) -> list[Path]:
    """The files named, and the structure files and archives anywhere under the folders named."""
    files = []
    for source in sources:
        if not source.exists():
            raise DiscoverError(f"{source}: no such file or folder")
        found = files_under(source)
        wanted = [path for path in found if is_structure_file(path) or _is_archive(path)]
        _ignored(source, len(found) - len(wanted))
        files += wanted if source.is_dir() else [source]
    return files


def _members(archive: Path) -> Iterator[_Content]:
    """Nothing is unpacked to disk. AlphaFold DB's archives hold each model in two formats, and one is enough."""
    seen, others, twins = set(), 0, 0
    try:
        with tarfile.open(archive, "r:*") as tar:
            for member in progress(filter(tarfile.TarInfo.isfile, tar), archive.name, None):
                path = archive / member.name.lstrip("/")
                if not is_structure_file(path) or path.name.startswith("._"):
                    others += 1
                elif (key := path.with_name(plain_stem(path))) in seen:
                    twins += 1
                elif file := tar.extractfile(member):
                    seen.add(key)
                    yield path, partial(unzipped, file.read(), path)
            while tar.fileobj.read(1 << 20):  # Only at its end does gzip check the sum.
                pass
    except (tarfile.TarError, EOFError, zlib.error, OSError) as error:
        raise DiscoverError(
            f"{archive}: the archive is damaged or cut short: {' '.join(str(error).split())}"
        ) from error
    _ignored(archive, others)
    _ignored(archive, twins, "that repeat a structure in another format")


def _contents(files: Sequence[Path]) -> Iterator[_Content]:
    for file in progress(files, "Reading", len(files)):
        yield from _members(file) if _is_archive(file) else [(file, partial(read_bytes, file))]


def _parsed(contents: list[_Content]) -> list[tuple[Path, list[Chain] | str]]:
    results: list[tuple[Path, list[Chain] | str]] = []
    for file, read in contents:
        try:
            results.append((file, parse_chains(read(), file)))
        except DiscoverError as error:
            results.append((file, str(error)))
    return results


def read_structures(files: Sequence[Path], threads: int) -> Iterator[tuple[Path, list[Chain] | str]]:
    """Each structure file in order, with its chains or with why it cannot be read."""
    processes = min(threads, sum(file.stat().st_size for file in files if file.exists()) // _WORTH_A_PROCESS)
    return in_processes(_parsed, _contents(files), processes, 16)
