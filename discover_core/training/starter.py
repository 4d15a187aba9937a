"""Choosing the starter library: `python -m discover_core.training.starter LIBRARY` rewrites the shipped archive."""

import sys
from pathlib import Path

import numpy as np

from discover_core.arrays import Ints
from discover_core.geometry import unit
from discover_core.library.index import Library
from discover_core.library.starter import ARCHIVE, write_archive
from discover_core.networks.bundle import Bundle

SIZE, SHORTEST, LONGEST = 3000, 40, 500


def choose(library: Library, size: int) -> Ints:
    """Chains that between them resemble the most others, by the mean of their template vectors.

    Greedy facility location: each pick most raises the summed likeness of every chain to its nearest pick.
    """
    means = np.add.reduceat(library.features.vectors, library.starts, dtype=np.float32) / library.lengths[:, None]
    left, _, _ = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)
    points = unit(left).astype(np.float32)
    gains = np.where((library.lengths >= SHORTEST) & (library.lengths <= LONGEST), np.inf, -1.0)
    nearest = np.zeros(len(points), np.float32)
    chosen: list[int] = []
    while len(chosen) < size:
        at = int(gains.argmax())  # Gains only fall, so one that still leads when brought up to date is the best.
        likeness = np.maximum(points @ points[at], 0) ** 2
        gains[at] = np.maximum(likeness - nearest, 0).sum()
        if gains.argmax() == at:
            nearest, gains[at] = np.maximum(nearest, likeness), -1
            chosen.append(at)
    return np.sort(chosen)


if __name__ == "__main__":
    source = Library(Path(sys.argv[1]), Bundle())
    write_archive([source.chain(at) for at in choose(source, SIZE)], ARCHIVE)
