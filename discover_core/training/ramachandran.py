"""Counting the Ramachandran tables that the builder uses."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from discover_core import geometry
from discover_core.alphabet import UNKNOWN, encode
from discover_core.formats.files import staged
from discover_core.modelling.potentials import BEFORE_PROLINE, MAP_BINS, residue_classes
from discover_core.records import Chain


def count_ramachandran(chains: Iterable[Chain], path: Path) -> None:
    """Smoothed log frequencies for each letter, and for residues before a proline. Unknown counts as alanine."""
    counts = np.full((BEFORE_PROLINE + 1, MAP_BINS, MAP_BINS), 0.02)
    for chain in chains:
        bumps = geometry.bumps(geometry.torsions(chain.backbone), MAP_BINS, 100)
        classes = np.eye(len(counts), dtype=np.float32)[residue_classes(chain.sequence)]
        counts += np.tensordot(classes, bumps, (0, 0))
    counts[UNKNOWN] = counts[encode("A")[0]]
    with staged(path) as draft:
        save_file({"log_frequency": np.log(counts / counts.sum(axis=(1, 2), keepdims=True)).astype(np.float16)}, draft)
