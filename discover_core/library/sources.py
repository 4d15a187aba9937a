"""Where templates come from: structure files, folders of them at any depth, and tar archives."""

import logging
import tarfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from discover_core.errors import DiscoverError
from discover_core.formats.files import files_under, plain_stem, plain_suffix, read_bytes, unzipped
from discover_core.formats.structure import STRUCTURE_SUFFIXES, is_structure_file
from discover_core.work import progress

log = logging.getLogger(__name__)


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


def _members(archive: Path) -> Iterator[tuple[Path, Callable[[], bytes]]]:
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


def contents(files: Sequence[Path]) -> Iterator[tuple[Path, Callable[[], bytes]]]:
    """Each structure file's path, and a function that gives its bytes."""
    for file in progress(files, "Reading", len(files)):
        yield from _members(file) if _is_archive(file) else [(file, partial(read_bytes, file))]
