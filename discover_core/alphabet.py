"""The twenty amino acids, and constants that are indexed by them."""

from functools import cache

import numpy as np

from discover_core.arrays import Bytes, Ints

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
LETTERS = AMINO_ACIDS + "X"
UNKNOWN = LETTERS.index("X")

_THREE_LETTERS = "ALA CYS ASP GLU PHE GLY HIS ILE LYS LEU MET ASN PRO GLN ARG SER THR VAL TRP TYR UNK"
RESIDUE_NAMES = dict(zip(LETTERS, _THREE_LETTERS.split(), strict=True))

RARE_LETTERS = str.maketrans("UOBZJ", "CKXXX")
"""Selenocysteine and pyrrolysine count as their parents, and ambiguity codes as unknown."""

HELIX, STRAND, COIL = range(3)
"""Secondary structure states. DSSP's H, G and I are helix; E and B are strand."""

# fmt: off
BACKGROUND = np.array([
    0.0767, 0.0189, 0.0540, 0.0598, 0.0349, 0.0754, 0.0368, 0.0505, 0.0596, 0.0999,
    0.0220, 0.0401, 0.0453, 0.0326, 0.0513, 0.0466, 0.0710, 0.0726, 0.0125, 0.0395,
], dtype=np.float32)
"""Amino acid frequencies in sequence profiles: HH-suite's null model."""

LARGEST_AREA = np.array([
    115, 135, 150, 190, 210, 75, 195, 175, 200, 170, 185, 160, 145, 180, 225, 115, 140, 155, 255, 230, 170,
], dtype=np.float32)
"""Accessible area in Å² of each letter when fully exposed."""
# fmt: on

_CODES = np.full(256, UNKNOWN, dtype=np.uint8)
_CODES[list(LETTERS.encode())] = range(len(LETTERS))


def encode(sequence: str) -> Bytes:
    """Each letter's index in LETTERS. Any other ASCII character, lower case too, is UNKNOWN.

    >>> encode("ACX").tolist()
    [0, 1, 20]
    """
    return _CODES[np.frombuffer(sequence.encode(), dtype=np.uint8)]


def decode(codes: Bytes) -> str:
    """The inverse of `encode`."""
    return np.frombuffer(LETTERS.encode(), dtype=np.uint8)[codes].tobytes().decode()


@cache
def blosum62() -> Ints:
    """(21, 21): BLOSUM62 (Henikoff and Henikoff 1992), in the order of LETTERS."""
    from Bio.Align import substitution_matrices

    matrix = substitution_matrices.load("BLOSUM62")
    return np.array([[matrix[a][b] for b in LETTERS] for a in LETTERS], dtype=np.int32)
