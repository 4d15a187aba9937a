"""Reading any file that can go with a query. Its name tells its format."""

import io
import os
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from discover_core.errors import DiscoverError
from discover_core.formats import distances, msa, profiles, secondary
from discover_core.formats.files import plain_stem, plain_suffix, read_bytes, read_lines
from discover_core.formats.numbers import as_shares
from discover_core.formats.structure import STRUCTURE_SUFFIXES, read_chain
from discover_core.records.inputs import Geometry, Input, Msa, Profile

FASTA_SUFFIXES = (".fasta", ".fa", ".fas", ".faa", ".afa", ".mfa", ".a2m")
_Parser = Callable[[list[str]], Input]
_PARSERS: dict[str, _Parser] = {
    **dict.fromkeys(FASTA_SUFFIXES, msa.parse_aligned_fasta),
    **dict.fromkeys((".sto", ".stk", ".sth", ".stockholm", ".clustal"), msa.parse_blocks),
    ".a3m": msa.parse_a3m,
    ".aln": msa.parse_aln,
    ".hhm": profiles.parse_hhm,
    ".pssm": profiles.parse_pssm,
    ".mtx": profiles.parse_mtx,
    ".prf": profiles.parse_prf,
    ".ss2": secondary.parse_ss2,
    ".spd3": secondary.parse_spider,
    ".spd33": secondary.parse_spider,
    ".dssp": secondary.parse_dssp,
    ".rr": distances.parse_rr,
    ".mat": distances.parse_matrix,
    ".ccmpred": distances.parse_matrix,
}
_MARKS = {
    r"^\s*(# STOCKHOLM|CLUSTAL|MUSCLE \()": ".sto",
    r"^\s*LAST POSITION-SPECIFIC": ".pssm",
    r"^\s*HHSEARCH": ".hhm",
    r"^\s*PFRMAT RR": ".rr",
    r"^\s*>": ".fasta",
}
"""How the formats that can be told by their content start, in capitals."""
SUFFIXES = (*_PARSERS, ".npz", *STRUCTURE_SUFFIXES)
_FAMILY_SUFFIXES = (".a3m", ".sto", ".aln", ".hhm", ".pssm", ".mtx", ".prf", ".npz")
_AUTHORS_FILES = ("query.rr", "seq.prf", "seq.spd33")


def _from_arrays(data: bytes) -> Input:
    if not zipfile.is_zipfile(io.BytesIO(data)):
        raise ValueError("it is no whole .npz archive")
    with np.load(io.BytesIO(data)) as file:
        if "dist" in file:
            return distances.from_trrosetta({key: file[key] for key in ("dist", *distances.ANGLES) if key in file})
        if "profile" in file and file["profile"].shape[1:] == (20,):
            return Profile("", as_shares(file["profile"].astype(np.float32)))
    raise ValueError("it has neither trRosetta's `dist` nor a `profile` of 20 columns")


def _parser_by_content(path: Path, lines: list[str]) -> _Parser | None:
    """For names that say nothing, such as .txt, or too little, such as .fasta."""
    if (stem := plain_stem(path).lower()) in distances.ANGLES:
        return partial(distances.parse_angles, name=stem)
    head = "\n".join(lines[:5]).upper()
    return next((_PARSERS[suffix] for mark, suffix in _MARKS.items() if re.search(mark, head, re.MULTILINE)), None)


def is_sequence_file(path: Path) -> bool:
    """Whether a file is FASTA by its name, or of no format that we know."""
    if plain_suffix(path) in SUFFIXES and plain_suffix(path) not in FASTA_SUFFIXES:
        return False
    return _parser_by_content(path, read_lines(path)) in (None, msa.parse_aligned_fasta)


def read_input(path: Path) -> Input:
    """One file."""
    suffix = plain_suffix(path)
    if suffix in STRUCTURE_SUFFIXES:
        return read_chain(path)
    try:
        if suffix == ".npz":
            return _from_arrays(read_bytes(path))
        lines = read_lines(path)
        named, by_content = _PARSERS.get(suffix), _parser_by_content(path, lines)
        if parser := (by_content or named) if suffix in FASTA_SUFFIXES else (named or by_content):
            return parser(lines)
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DiscoverError(f"{path}: cannot be read as {suffix or 'text'}: {str(error)[:200]}") from error
    raise DiscoverError(f"{path}: unknown format. Its name should end in one of {' '.join(SUFFIXES)}")


def is_authors_folder(path: Path) -> bool:
    """Whether this is a query folder of the authors' program."""
    return any((path / name).is_file() for name in _AUTHORS_FILES)


def read_authors_folder(folder: Path) -> dict[Path, Input]:
    """Its profile, secondary structure and geometry, by file."""
    found = {folder / name: read_input(folder / name) for name in _AUTHORS_FILES if (folder / name).is_file()}
    if isinstance(geometry := found.get(folder / "query.rr"), Geometry):
        for file in (folder / f"{name}.txt" for name in distances.ANGLES):
            if file.is_file() and isinstance(more := read_input(file), Geometry):
                geometry = replace(
                    geometry, length=max(len(geometry), len(more)), angles={**geometry.angles, **more.angles}
                )
        # Its rows carry no sequence, but the files beside it do.
        sequence = geometry.sequence or next((one.sequence for one in found.values() if one.sequence), "")
        if len(sequence) >= len(geometry):
            geometry = replace(geometry, sequence=sequence, length=len(sequence), may_be_longer=False)
        found[folder / "query.rr"] = geometry
    return found


def files_by_stem(folder: Path) -> dict[str, list[Path]]:
    """A folder's subfolders and files of known formats, by lower-case name without the ending."""
    found = defaultdict(list)
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        path = Path(entry.path)
        if entry.is_dir() or plain_suffix(path) in SUFFIXES:
            found[(path.name if entry.is_dir() else plain_stem(path)).casefold()].append(path)
    return dict(found)


def read_family(paths: Sequence[Path], name: str) -> tuple[Path, Profile | Msa | None]:
    """The alignment or profile among a protein's files, if there is one. The case of a chain's id counts."""
    chain_id = name.partition("_")[2]
    for path in paths:
        if plain_suffix(path) in _FAMILY_SUFFIXES and plain_stem(path).partition("_")[2] == chain_id:
            found = read_input(path)
            if isinstance(found, Profile | Msa):
                return path, found
    return Path(), None
