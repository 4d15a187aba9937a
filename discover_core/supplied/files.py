"""Finding the files that a user supplies for each query, and checking them against it."""

import logging
import re
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import ndtr

from discover_core.arrays import Bytes
from discover_core.errors import DiscoverError
from discover_core.features.query import ORIENTED_WITHIN
from discover_core.formats.distances import ANGLES
from discover_core.formats.fasta import parse_records
from discover_core.formats.files import content_digest, plain_stem, plain_suffix, read_lines, stamp
from discover_core.formats.ids import Closeness, IdIndex
from discover_core.formats.inputs import (
    files_by_stem,
    is_authors_folder,
    is_sequence_file,
    read_authors_folder,
    read_input,
)
from discover_core.formats.structure import STRUCTURE_SUFFIXES
from discover_core.geometry import beta_carbons
from discover_core.kernels.pairs import ANGLE_BINS, DISTANCE_EDGES, contacts
from discover_core.pairing import check_match, pair_residues, same_protein
from discover_core.records import Chain, Query
from discover_core.records.inputs import KINDS, Geometry, Input, Inputs, Msa, Profile, Secondary
from discover_core.supplied import msa

log = logging.getLogger(__name__)

ANY = "inputs"
"""The option whose files may be of any kind but a structure, which beside a benchmark's inputs would be the native."""
_UNLISTED_END = 5
"""So many residues at the C terminus may be in none of a file's chosen contacts. The shortest tags have six."""


def _check_register(path: Path, found: Geometry, sequence: str) -> None:
    """Refuse pairs without a sequence that end before the query does: they may be counted from another start."""
    missing = len(sequence) - len(found)
    if not found.may_be_longer or missing <= 0:
        return
    lists_all_pairs = len(found) > 2 * _UNLISTED_END and len(found.pairs) > len(found) ** 2 / 4
    if lists_all_pairs or missing > _UNLISTED_END:
        raise DiscoverError(
            f"{path} has no sequence, and its positions end at {len(found)} where the query has {len(sequence)} "
            "residues, so it may be out of register (made without a tag, say). If it is for this very sequence, put "
            "the sequence on its first line."
        )
    log.warning("%s has no sequence, and ends %d residues early: we take it to start with the query", path, missing)


def _columns(path: Path, found: Msa, sequence: str) -> Bytes:
    rows = (row.replace("-", "").upper() for row in found.rows)
    at = next((at for at, row in enumerate(rows) if same_protein(row, sequence)), None)
    if at is None:
        check_match(f"{path}: no row is the query. The first", found, sequence)
    return msa.on_query(found, at or 0)


def _geometry_of(path: Path, chain: Chain, sequence: str) -> Geometry:
    """A structure's distances and angles, blurred. It may lack residues, and have more at its ends."""
    alignment = pair_residues(sequence, chain)
    (i, j), own = alignment.pairs.T, np.array(list(sequence))[alignment.pairs[:, 0]]
    other = "".join(chain.sequence[at] for at in j)
    if not same_protein("".join(own), other) or len(j) < max(0.8 * min(len(chain), len(sequence)), 1):
        check_match(path, chain, sequence)
    beta, (a, b) = beta_carbons(chain.backbone[j]), np.triu_indices(len(j), 1)
    distance = np.linalg.norm(beta[a] - beta[b], axis=1, keepdims=True)
    below = ndtr((DISTANCE_EDGES - distance) / (0.4 + 0.04 * distance))
    near = contacts(chain.backbone[j], ORIENTED_WITHIN)
    ordered, angles = i[np.column_stack([near.owners(), near.partners])], {}
    for name, bins, code in zip(ANGLES, ANGLE_BINS, near.codes[:, 1:4].T, strict=True):
        peaks = np.exp(12 * np.cos(np.radians(15) * (np.arange(bins) - code[:, None].astype(int))))
        angles[name] = ordered, peaks / peaks.sum(axis=1, keepdims=True)
    return Geometry("", len(sequence), i[np.column_stack([a, b])], DISTANCE_EDGES, below, angles)


def _holds_one_sequence(path: Path) -> bool:
    return is_sequence_file(path) and len(parse_records(read_lines(path))) == 1


def _read(option: str, paths: list[Path], named: Container[Path]) -> dict[str, tuple[Path, Input]]:
    """The files of the option's kind. In a folder, a structure counts only as geometry, if nothing else does."""
    found: dict[Path, Input] = {}
    structures = [path for path in paths if plain_suffix(path) in STRUCTURE_SUFFIXES]
    for path in paths:
        if path.is_dir():
            found |= read_authors_folder(path)
        elif path not in structures and (path in named or not _holds_one_sequence(path)):
            found[path] = read_input(path)
    if option == "geometry" and not any(isinstance(one, Geometry) for one in found.values()):
        found |= {path: read_input(path) for path in structures}
    kinds: dict[str, tuple[Path, Input]] = {}
    for path, one in found.items():
        kind = "geometry" if isinstance(one, Chain) else KINDS[type(one)]
        if option in (kind, ANY) and kinds.setdefault(kind, (path, one))[0] != path:
            raise DiscoverError(f"{kinds[kind][0]} and {path} both give the {kind}. Keep one.")
    if not kinds and paths[0] in named:
        raise DiscoverError(f"{paths[0]} is not a file for --{option}")
    if not kinds:
        log.warning("%s is not a file for --%s, so its query goes without", paths[0], option)
    return kinds


def read_inputs(
    given: Mapping[str, list[Path]], sequence: str, named: Container[Path] = (), database: Path | None = None
) -> Inputs:
    """Read and check a query's files, by option. One for a single kind goes before ANY.

    Files that the user `named` must be of their option's kind, while those found in a folder need not.
    """
    result = Inputs()
    kinds = {k: v for option in sorted(given, key=ANY.__ne__) for k, v in _read(option, given[option], named).items()}
    if database and "msa" not in kinds:
        kinds["msa"] = database, msa.search_database(sequence, database)
    for path, found in kinds.values():
        if not isinstance(found, Msa | Chain):
            check_match(path, found, sequence)
        match found:
            case Msa():
                result = replace(result, msa=_columns(path, found, sequence))
            case Profile():
                result = replace(result, profile=found.frequencies)
            case Secondary():
                result = replace(result, secondary=found)
            case Geometry():
                _check_register(path, found, sequence)
                result = replace(result, geometry=found)
            case Chain():
                result = replace(result, geometry=_geometry_of(path, found.confident_part(), sequence))
    return result


def files_by_query(folder: Path, names: Sequence[str]) -> dict[str, list[Path]]:
    """The files and subfolders that are named after each query, in any usual spelling of its id."""
    paths = [path for group in files_by_stem(folder).values() for path in group]
    index, found = IdIndex(path.name if path.is_dir() else plain_stem(path) for path in paths), {}
    for name in names:
        fits = [*index.related(name), *index.related(re.sub(r"[^\w.-]", "_", name))]
        # A query's several files may spell it differently. Those of its entry or of one chain come second.
        best = max(min((closeness for _, closeness in fits), default=0), Closeness.RESPELLED)
        if places := sorted({place for place, closeness in fits if closeness <= best}):
            found[name] = [paths[place] for place in places]
    if unused := sorted(set(paths).difference(*found.values())) if found else []:
        log.info("%s: %d files belong to no query, such as %s", folder, len(unused), unused[0].name)
    return found


class Supplier:
    """`places` holds, for each option given, a file for the one query or a folder with files named after queries."""

    def __init__(self, places: Mapping[str, Path], names: Sequence[str], database: Path | None = None) -> None:
        self.database = database
        self.files: dict[str, dict[str, list[Path]]] = defaultdict(dict)
        self._named = {path for path in places.values() if path.is_file()}
        for path in (*places.values(), *filter(None, [database])):
            if not path.exists():
                raise DiscoverError(f"{path}: no such file or folder")
        for option, place in places.items():
            if place.is_file() or is_authors_folder(place):
                if len(names) != 1:
                    raise DiscoverError(f"{place} is for one query, and there are {len(names)}. Give a folder instead.")
                self.files[names[0]][option] = [place]
                continue
            for name, paths in files_by_query(place, names).items():
                self.files[name][option] = paths
            if lacking := [name for name in names if option not in self.files[name]]:
                if len(lacking) == len(names):
                    raise DiscoverError(f"{place}: no file is named after a query, as {names[0]}.a3m would be")
                log.warning("%s has no file for %d queries, such as %s", place, len(lacking), lacking[0])

    def _files_of(self, query: Query) -> dict[str, list[Path]]:
        """A query that was read from an alignment has that as its `msa`, unless the option gives another."""
        return ({"msa": [Path(query.msa)]} if query.msa else {}) | self.files[query.name]

    def fingerprint(self, query: Query) -> str:
        """Changes with what the query's files hold, wherever they lie. The database goes by its size and time."""
        given = {option: [content_digest(path) for path in paths] for option, paths in self._files_of(query).items()}
        return repr((given, self.database and stamp(self.database)))

    def inputs(self, query: Query) -> Inputs:
        """A query's files, read and checked."""
        return read_inputs(self._files_of(query), query.sequence, self._named | {Path(query.msa)}, self.database)
