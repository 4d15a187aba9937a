"""The starter library that ships with the package: 3,000 backbones, each an unbroken stretch of a PDB chain.

Its source renumbered them from 1 and gave many another chain id, so only the entry in a template's id is the PDB's.
"""

import logging
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from discover_core.library.build import write_library
from discover_core.library.cache import cache_folder, locked
from discover_core.library.packing import STEPS_PER_ANGSTROM
from discover_core.networks.bundle import Bundle, digest
from discover_core.records import Chain

log = logging.getLogger(__name__)

ARCHIVE = Path(__file__).parent.parent / "data" / "starter.npz"


def write_archive(chains: Sequence[Chain], path: Path) -> None:
    """Backbones as steps from atom to atom, low and high bytes apart, which compress to 12 bytes a residue."""
    atoms = np.rint(np.concatenate([chain.backbone for chain in chains]).reshape(-1, 3) * STEPS_PER_ANGSTROM)
    steps = (np.diff(atoms, axis=0, prepend=0).astype(int) + 128).astype("<i2")
    arrays = {
        "names": np.array([chain.name for chain in chains], dtype="S"),
        "sequences": np.array([chain.sequence for chain in chains], dtype="S"),
        "steps": np.ascontiguousarray(steps.view(np.uint8).reshape(-1, 4, 3, 2).T),
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_LZMA) as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w") as file:
                np.save(file, values)


def read_archive(path: Path = ARCHIVE) -> Iterator[Chain]:
    """The chains, numbered from 1."""
    with np.load(path) as file:
        names, sequences = (file[key].astype(str).tolist() for key in ("names", "sequences"))
        steps = np.ascontiguousarray(file["steps"].T).view("<i2").reshape(-1, 3) - 128
    atoms = (np.cumsum(steps, axis=0) / STEPS_PER_ANGSTROM).astype(np.float32).reshape(-1, 4, 3)
    backbones = np.split(atoms, np.cumsum([len(sequence) for sequence in sequences])[:-1])
    for name, sequence, backbone in zip(names, sequences, backbones, strict=True):
        length = len(sequence)
        numbers, chi = np.arange(1, length + 1, dtype=np.int32), np.full((length, 4), np.nan, np.float32)
        yield Chain(
            name,
            name.rpartition("_")[2],
            sequence,
            backbone,
            numbers,
            " " * length,
            chi,
            author_numbering=False,
            pdb_entry=name[:4],
        )


def starter_folder(bundle: Bundle, threads: int) -> Path:
    """The starter library in the user's cache, unpacked and indexed on first use."""
    folder = cache_folder() / f"starter-{digest(ARCHIVE.read_bytes())}"
    if not folder.exists():
        with locked(cache_folder()):
            if not folder.exists():
                log.info("Setting up the starter library in %s, once", folder)
                write_library(read_archive(), folder, bundle, threads)
    return folder
