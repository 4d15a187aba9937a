"""Where templates come from: structure files, folders of them at any depth, and tar archives."""

import filecmp
import logging
import os
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path

from discover_core.errors import DiscoverError
from discover_core.formats.files import LARGEST_UNZIPPED, files_under, plain_suffix, read_bytes, unzipped
from discover_core.formats.ids import place_in_pdb
from discover_core.formats.structure import STRUCTURE_SUFFIXES, is_structure_file, parse_file, structure_stem
from discover_core.records import Chain
from discover_core.work import in_processes, progress

log = logging.getLogger(__name__)

_WORTH_A_PROCESS = 30_000_000
"""Bytes of structure files."""
_HIGHEST_RATIO, _ALWAYS_READ = 100, 10**8
"""Past 100 MB, an archive may hold this many times its own size. Those of structures hold 3 to 8 times."""
_Content = tuple[Path, Callable[[], bytes]]
"""A structure file's path, and a function that gives its bytes."""


def _is_archive(path: Path) -> bool:
    return plain_suffix(path) in (".tar", ".tgz")


def _ignored(source: Path, files: int, what: str = f"that end in none of {' '.join(STRUCTURE_SUFFIXES)}") -> None:
    if files:
        log.info("%s: ignored %d files %s", source, files, what)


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


def _folders_of(path: Path) -> list[str]:
    return list(Path(os.path.abspath(path)).parts[1:-1])


def distinguishing_folders(files: Sequence[Path]) -> dict[Path, str]:
    """For different files of one name, such as AlphaFold's ranked_0.pdb, the folders that tell them apart.

    Files that are named after a PDB entry keep their id, by which they are excluded and labelled.
    """
    namesakes, found = defaultdict(list), dict[Path, str]()
    for file in files:
        namesakes[structure_stem(file)].append(file)
    for stem, group in namesakes.items():
        paths = [_folders_of(file) for file in group]
        distinct = len(set(map(tuple, paths)))
        if distinct == 1 or place_in_pdb(stem) or all(filecmp.cmp(group[0], file, shallow=False) for file in group):
            continue
        depth = next(n for n in count(1) if len({tuple(path[-n:]) for path in paths}) == distinct)
        found |= {file: "_".join(path[-depth:]) for file, path in zip(group, paths, strict=True)}
    return found


def _members(archive: Path) -> Iterator[_Content]:
    """Nothing is unpacked to disk. AlphaFold DB's archives hold each model in two formats, and one is enough."""
    seen, others, twins = set(), 0, 0
    try:
        most = max(_ALWAYS_READ, _HIGHEST_RATIO * archive.stat().st_size)
        too_large = DiscoverError(
            f"{archive}: past the limit for archives, which is {LARGEST_UNZIPPED / 1e9:g} GB for a member and "
            f"{_HIGHEST_RATIO} times the archive's size in all. If it really is this large, unpack it first."
        )
        with tarfile.open(archive, "r:*") as tar:
            for member in progress(iter(tar.next, None), archive.name, None):
                tar.members.clear()  # type: ignore[attr-defined]  # It would keep every header.
                path = archive / member.name.lstrip("/")
                wanted = member.isfile() and is_structure_file(path) and not path.name.startswith("._")
                if member.offset_data + member.size > most or (wanted and member.size > LARGEST_UNZIPPED):
                    raise too_large
                if not wanted:
                    others += not member.isdir()
                elif (key := str(path.with_name(structure_stem(path)))) in seen:
                    twins += 1
                elif file := tar.extractfile(member):
                    seen.add(key)
                    yield path, partial(unzipped, file.read(), path)
            while tar.fileobj.read(1 << 20):  # Only at its end does gzip check the sum.
                if tar.fileobj.tell() > most:
                    raise too_large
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
            results.append((file, parse_file(read(), file).chains))
        except DiscoverError as error:
            results.append((file, str(error)))
    return results


def read_structures(files: Sequence[Path], threads: int) -> Iterator[tuple[Path, list[Chain] | str]]:
    """Each structure file in order, with its chains or with why it cannot be read."""
    processes = min(threads, sum(file.stat().st_size for file in files if file.exists()) // _WORTH_A_PROCESS)
    return in_processes(_parsed, _contents(files), processes, 16)
