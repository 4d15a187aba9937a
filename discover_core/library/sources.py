"""Where templates come from: structure files, folders of them, tar archives, Foldcomp databases, lists of paths."""

import filecmp
import logging
import os
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress, count
from pathlib import Path

from discover_core.errors import DiscoverError
from discover_core.formats import fcz
from discover_core.formats.files import LARGEST_UNZIPPED, files_under, plain_suffix, read_bytes, read_lines, unzipped
from discover_core.formats.ids import place_in_pdb, without_ending
from discover_core.formats.structure import STRUCTURE_SUFFIXES, is_structure_file, parse_file, structure_stem
from discover_core.records import Chain
from discover_core.work import in_processes, progress

log = logging.getLogger(__name__)

_WORTH_A_PROCESS = 30_000_000
"""Bytes of structure files."""
_HIGHEST_RATIO, _ALWAYS_READ = 100, 10**8
"""Past 100 MB, an archive may hold this many times its own size. Those of structures hold 3 to 8 times."""
_LIST_SUFFIXES = (".txt", ".list", ".lst")
Shard = tuple[int, int]
"""Which share of the sources, counting from 0, and of how many."""
ALL = (0, 1)
_Content = tuple[Path, Callable[[], bytes]]
"""A structure file's path, and a function that gives its bytes."""


def _is_archive(path: Path) -> bool:
    return plain_suffix(path) in (".tar", ".tgz")


def _ignored(source: Path, files: int, what: str = f"that end in none of {' '.join(STRUCTURE_SUFFIXES)}") -> None:
    if files:
        log.info("%s: ignored %d files %s", source, files, what)


def _listed(path: Path, skip: Callable[[str], None]) -> list[Path]:
    """The paths in a file that has one on each line, relative to that file or else to the working folder."""
    lines = [line for line in (line.strip().strip('"') for line in read_lines(path)) if line and line[0] != "#"]
    places = [path.parent / line if os.path.exists(path.parent / line) else Path(line).expanduser() for line in lines]
    there = list(map(os.path.exists, places))
    if not any(there):
        raise DiscoverError(
            f"{path}: none of its lines is a file or folder. For PDB ids, use 'discover library download'."
        )
    for place in (place for place, exists in zip(places, there, strict=True) if not exists):
        skip(f"{place}: no such file or folder")
    return list(compress(places, there))


def find_structures(sources: Sequence[Path], skip: Callable[[str], None]) -> list[Path]:
    """The files named or listed, and the structure files, archives and databases anywhere under such folders."""
    files, places = [], []
    for source in sources:
        if not source.exists():
            raise DiscoverError(f"{source}: no such file or folder")
        places += _listed(source, skip) if source.is_file() and plain_suffix(source) in _LIST_SUFFIXES else [source]
    for place in places:
        found = files_under(place)
        wanted = [path for path in found if is_structure_file(path) or _is_archive(path) or fcz.is_database(path)]
        _ignored(place, len(found) - len(wanted))
        files += wanted if place.is_dir() else [place]
    if any(plain_suffix(file) == fcz.SUFFIX or _is_database(file) for file in files):
        fcz.package()
    return files


def _is_database(path: Path) -> bool:
    return not is_structure_file(path) and fcz.is_database(path)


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


def _contents(files: Sequence[Path], shard: Shard) -> Iterator[_Content]:
    """A database is cut into shards. Any other file, an archive too, belongs to one."""
    for at, file in enumerate(progress(files, "Reading", len(files))):
        if _is_database(file):
            for name, data in progress(fcz.read_database(file, *shard), file.name, None):
                yield file / f"{without_ending(name).replace('/', '_')}{fcz.SUFFIX}", partial(bytes, data)
        elif at * shard[1] // len(files) == shard[0]:
            yield from _members(file) if _is_archive(file) else [(file, partial(read_bytes, file))]


def _parsed(contents: list[_Content]) -> list[tuple[Path, list[Chain] | str]]:
    results: list[tuple[Path, list[Chain] | str]] = []
    for file, read in contents:
        try:
            results.append((file, parse_file(read(), file).chains))
        except DiscoverError as error:
            results.append((file, str(error)))
    return results


def read_structures(
    files: Sequence[Path], threads: int, shard: Shard = ALL
) -> Iterator[tuple[Path, list[Chain] | str]]:
    """Each structure file in order, with its chains or with why it cannot be read."""
    processes = min(
        threads, sum(file.stat().st_size for file in files if file.exists()) // shard[1] // _WORTH_A_PROCESS
    )
    return in_processes(_parsed, _contents(files, shard), processes, 16)
