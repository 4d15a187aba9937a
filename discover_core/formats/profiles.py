"""Sequence profiles: HH-suite's .hhm, PSI-BLAST's PSSM and .mtx, and the .prf of I-TASSER and DisCovER's authors."""

import re

import numpy as np

from discover_core.alphabet import AMINO_ACIDS, BACKGROUND, RARE_LETTERS
from discover_core.arrays import Floats
from discover_core.formats.numbers import as_numbers, as_shares, residue_rows, split_rows
from discover_core.records.inputs import Profile


def _reordered(values: Floats, order: str) -> Floats:
    return values[:, [order.index(letter) for letter in AMINO_ACIDS]]


def _from_half_bits(scores: Floats) -> Floats:
    return as_shares(BACKGROUND * np.exp2(scores.clip(-40, 40) / 2))


def _as_long_as_stated(profile: Profile, stated: str) -> Profile:
    if not stated.isdecimal() or int(stated) != len(profile):
        raise ValueError(f"it has {len(profile)} residues, but gives its length as {stated[:20]!r}")
    return profile


def parse_hhm(lines: list[str]) -> Profile:
    """The first model's match emissions, which are -1000 log2(frequency)."""
    text = "\n".join(lines).upper()
    stated, body = re.search(r"^\s*LENG\s+(\d+)", text, re.M), re.search(r"^\s*HMM\s(.*?)^\s*//", text, re.M | re.S)
    if not stated or not body:
        raise ValueError("a LENG line, an HMM line or the final // is missing")
    rows = [row for row in split_rows(body[1].replace("*", "99999").splitlines()[1:]) if row[0].isalpha()]
    sequence, cells = residue_rows([[*row[1:2], row[0], *row[2:]] for row in rows])
    frequencies = as_shares(np.exp2(-np.abs(as_numbers([row[:20] for row in cells], 20)) / 1000))
    return _as_long_as_stated(Profile(sequence, frequencies), stated[1])


def parse_pssm(lines: list[str]) -> Profile:
    """The log-odds, which unlike the percentages beside them have pseudocounts. Wide numbers can touch."""
    sequence, cells = residue_rows(split_rows([line.replace("-", " -") for line in lines]))
    scores = as_numbers([row[:20] for row in cells], 20)
    return Profile(sequence, _from_half_bits(_reordered(scores, "ARNDCQEGHILKMFPSTWYV")))


def parse_mtx(lines: list[str]) -> Profile:
    """A length, the sequence, twelve statistics, and then log-odds times 100 in NCBI's alphabet."""
    rows = split_rows(lines)
    scores = as_numbers([row[:23] for row in rows[14:]], 23) / 100
    frequencies = _from_half_bits(_reordered(scores, "-ABCDEFGHIKLMNPQRSTVWXY"))
    sequence = rows[1][0].upper().translate(RARE_LETTERS)
    if not re.fullmatch(f"[A-Z]{{{len(scores)}}}", sequence):
        raise ValueError(f"its second line is not a sequence of {len(scores)} residues")
    return _as_long_as_stated(Profile(sequence, frequencies), rows[0][0])


def parse_prf(lines: list[str]) -> Profile:
    """A length, and then position, letter, position and twenty frequencies."""
    rows = split_rows(lines)
    sequence, cells = residue_rows(rows)
    frequencies = as_shares(_reordered(as_numbers(cells, 21)[:, 1:], "CMFILVWYAGTSQNEDHRKP"))
    return _as_long_as_stated(Profile(sequence, frequencies), rows[0][0])


def format_hhm(name: str, sequence: str, frequencies: Floats, annotations: dict[str, str]) -> str:
    """A model with the same transitions everywhere. `annotations` are rows such as ss_dssp and ss_pred."""

    def costs(rows: Floats) -> list[str]:
        values = np.rint(-1000 * np.log2(np.maximum(np.atleast_2d(rows), 1e-9))).astype(int).tolist()
        return ["\t".join(str(value) if value < 13_000 else "*" for value in row) for row in values]

    moves = f"       {costs(np.array([0.96, 0.02, 0.02, 0.5, 0.5, 0.5, 0.5]))[0]}\t8000\t1000\t1000\n"
    rows = "".join(f">{key}\n{row}\n" for key, row in (*annotations.items(), (name, sequence)))
    columns = (
        f"{a} {n}\t{p}\t{n}\n{moves}\n" for n, (a, p) in enumerate(zip(sequence, costs(frequencies), strict=True), 1)
    )
    return (
        f"HHsearch 1.5\nNAME  {name}\nLENG  {len(sequence)} match states\n"
        f"NEFF  8.0\nSEQ\n{rows}#\nNULL   {costs(BACKGROUND)[0]}\nHMM    {' '.join(AMINO_ACIDS)}\n"
        "       M->M\tM->I\tM->D\tI->M\tI->I\tD->M\tD->D\tNeff\tNeff_I\tNeff_D\n       0\t*\t*\t0\t*\t0\t*\t*\t*\t*\n"
        f"{''.join(columns)}//\n"
    )
