"""Secondary structure: PSIPRED's .ss2 in its two layouts, SPIDER's .spd3 and .spd33, and DSSP's own output."""

import re

import numpy as np

from discover_core.alphabet import COIL, HELIX, RARE_LETTERS, STRAND
from discover_core.arrays import Floats
from discover_core.formats.fasta import parse_records
from discover_core.formats.numbers import as_numbers, as_shares, residue_rows, split_rows
from discover_core.records.inputs import Secondary

_STATES = dict.fromkeys("HGI", HELIX) | dict.fromkeys("EB", STRAND) | dict.fromkeys("CLTSP- ", COIL)


def _from_letters(letters: str, certainty: Floats | float) -> Floats:
    if not letters:
        raise ValueError("there are no residues")
    if stray := set(letters) - _STATES.keys():
        raise ValueError(f"{min(stray)!r} is no secondary structure")
    chosen, certainty = np.eye(3)[[_STATES[letter] for letter in letters]], np.reshape(certainty, (-1, 1))
    return as_shares(chosen * certainty + (1 - chosen) * (1 - certainty) / 2)


def parse_ss2(lines: list[str]) -> Secondary:
    """Columns of coil, helix and strand; or the records ss_pred and ss_conf, which have no sequence."""
    if any(line.lstrip().startswith(">") for line in lines):
        records = {header.lower()[:7]: "".join(text.split()).upper() for header, text in parse_records(lines)}
        letters = records.get("ss_pred", "")
        digits = records.get("ss_conf", "7" * len(letters))
        if not re.fullmatch(f"[0-9]{{{len(letters)}}}", digits):
            raise ValueError("ss_conf is not one digit for each letter of ss_pred")
        return Secondary("", _from_letters(letters, 0.4 + 0.06 * np.array(list(digits), dtype=float)))
    sequence, cells = residue_rows(split_rows(lines))
    return Secondary(sequence, as_shares(as_numbers([row[1:] for row in cells], 3)[:, [1, 2, 0]]))


def parse_spider(lines: list[str]) -> Secondary:
    """SPIDER2 ends its rows with coil, strand and helix. SPIDER3 has two more columns, and helix before strand."""
    sequence, cells = residue_rows(split_rows(lines))
    values = as_numbers([row[1:] for row in cells])
    if values.shape[1] not in (8, 10):
        raise ValueError(f"its rows have {values.shape[1] + 3} columns, not SPIDER's 11 or 13")
    order = [-1, -2, -3] if values.shape[1] == 8 else [-2, -1, -3]
    return Secondary(sequence, as_shares(values[:, order]), values[:, 0], np.radians(values[:, 1:3]))


def parse_dssp(lines: list[str]) -> Secondary:
    """The first chain of the classic fixed-column output. Lower-case letters are bridged cysteines."""
    start = next((at for at, line in enumerate(lines) if line.startswith("  #  RESIDUE")), len(lines))
    rows = [line.ljust(115) for line in lines[start + 1 :] if line[13:14].isalpha()]
    rows = [row for row in rows if row[11] == rows[0][11]]
    values = as_numbers([(row[34:38], row[103:109], row[109:115]) for row in rows])
    sequence = re.sub("[^A-Z]", "C", "".join(row[13] for row in rows)).translate(RARE_LETTERS)
    states = _from_letters("".join(row[16] for row in rows), 0.95)
    return Secondary(sequence, states, values[:, 0], np.radians(np.where(values[:, 1:] == 360, np.nan, values[:, 1:])))
