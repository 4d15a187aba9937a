"""A library's structures: everything but the index that the template network derives from them."""

from collections.abc import Iterator
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np

from discover_core.alphabet import decode, encode
from discover_core.arrays import Array
from discover_core.errors import DiscoverError
from discover_core.library.columns import MANIFEST, Columns
from discover_core.records import Chain

FORMAT = 1
STEPS_PER_ANGSTROM = 64
"""Coordinates are 16-bit steps from the chain's centre."""
SHORTEST_TEMPLATE, LONGEST_TEMPLATE = 5, 10_000
_NO_CHI, _NOT_NESTED = 255, -2


def refusal(chain: Chain) -> str:
    """Why a chain cannot be a template, or nothing."""
    if not SHORTEST_TEMPLATE <= len(chain) <= LONGEST_TEMPLATE:
        counted = "confident residues" if chain.predicted else "residues"
        return f"{len(chain):,} {counted} is outside {SHORTEST_TEMPLATE} to {LONGEST_TEMPLATE:,}"
    if not np.ptp(chain.backbone, axis=(0, 1)).max() < 1000:
        return "it spans more than 1,000 Å"
    return ""


def pack(chain: Chain) -> dict[str, bytes]:
    """A chain's bytes in each of the library's files."""
    centre = np.rint((chain.backbone.min(axis=(0, 1)) + chain.backbone.max(axis=(0, 1))) / 2)
    chi = np.where(np.isnan(chain.chi), _NO_CHI, np.rint(chain.chi / (2 * np.pi) * _NO_CHI) % _NO_CHI)
    extras = {}
    if chain.label or chain.predicted or chain.profile is not None:
        profile = b"" if chain.profile is None else np.rint(255 * np.sqrt(chain.profile)).astype(np.uint8).tobytes()
        line = f"{chain.name}\t{' '.join(chain.label.split())}\t{chain.predicted:d}\t{len(profile) // 20}\n"
        nested = np.full(len(profile) // 20, _NOT_NESTED) if chain.nested is None else chain.nested
        extras = {"extras.txt": line.encode(errors="replace"), "given_profiles.bin": profile}
        extras["given_nesting.bin"] = nested.astype("<i2").tobytes()
    return extras | {
        "names.txt": f"{chain.name}\n".encode(errors="replace"),
        "notes.txt": f"{chain.chain_id}\t{chain.description}\n".encode(errors="replace"),
        "templates.bin": np.array(
            [len(chain), chain.released.toordinal() if chain.released else 0, *centre], "<i4"
        ).tobytes(),
        "letters.bin": encode(chain.sequence).tobytes(),
        "backbone.bin": np.rint((chain.backbone - centre) * STEPS_PER_ANGSTROM).astype("<i2").tobytes(),
        "numbers.bin": chain.numbers.astype("<i4").tobytes(),
        "insertion_codes.bin": chain.insertion_codes.encode("ascii"),
        "chi.bin": chi.astype(np.uint8).tobytes(),
    }


class Structures:
    """The chains of a library folder, memory-mapped."""

    def __init__(self, folder: Path) -> None:
        if not (folder / MANIFEST).is_file():
            raise DiscoverError(f"{folder} is not a library. Make one with: discover library build FOLDER -o LIBRARY")
        self.columns = columns = Columns(folder)
        if columns.manifest.get("format") != FORMAT:
            raise DiscoverError(
                f"{folder} has library format {columns.manifest.get('format')}; upgrade DisCovER to read it"
            )
        self.names = columns.map("names.txt", "u1").tobytes().decode().split("\n")[:-1]
        templates = columns.map("templates.bin", "<i4", 5)
        self.lengths: Array = templates[:, 0].astype(np.int64)
        self.starts: Array = np.cumsum(self.lengths) - self.lengths
        self.released: Array = templates[:, 1]
        """Ordinal days, 0 where unknown."""
        self.letters = columns.map("letters.bin", "u1")
        self._centres, self._backbone = templates[:, 2:], columns.map("backbone.bin", "<i2", 4, 3)
        self._numbers, self._codes = columns.map("numbers.bin", "<i4"), columns.map("insertion_codes.bin", "u1")
        self._chi, self._notes = columns.map("chi.bin", "u1", 4), columns.map("notes.txt", "u1")
        self._profiles = columns.map("given_profiles.bin", "u1", 20)
        self._nesting = columns.map("given_nesting.bin", "<i2")

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def _note_ends(self) -> Array:
        return np.concatenate([[-1], np.flatnonzero(self._notes == ord("\n"))])

    @cached_property
    def _extras(self) -> dict[str, tuple[str, bool, slice]]:
        """Of the templates that have any: the label, whether it is predicted, and its rows in the `given` files."""
        extras, start = {}, 0
        for line in self.columns.map("extras.txt", "u1").tobytes().decode().split("\n")[:-1]:
            name, label, predicted, rows = line.split("\t")
            extras[name] = label, predicted == "1", slice(start, start + int(rows))
            start += int(rows)
        return extras

    @cached_property
    def places(self) -> dict[str, int]:
        """Each template's index, by id."""
        return {name: template for template, name in enumerate(self.names)}

    def sequences(self) -> Iterator[str]:
        """Every template's, in order."""
        return (decode(self.letters[self.span(template)]) for template in range(len(self)))

    def span(self, template: int) -> slice:
        """A template's rows in the arrays that go by residue."""
        return slice(self.starts[template], self.starts[template] + self.lengths[template])

    def chain(self, template: int) -> Chain:
        """One template, in its file's frame."""
        rows, day = self.span(template), int(self.released[template])
        note = self._notes[self._note_ends[template] + 1 : self._note_ends[template + 1]]
        chain_id, description = note.tobytes().decode().split("\t", 1)
        chi = np.where(self._chi[rows] == _NO_CHI, np.nan, self._chi[rows].astype(np.float32) * (2 * np.pi / _NO_CHI))
        label, predicted, given = self._extras.get(self.names[template], ("", False, slice(0)))
        profile, nested = self._profiles[given], self._nesting[given].astype(int)
        return Chain(
            name=self.names[template],
            chain_id=chain_id,
            sequence=decode(self.letters[rows]),
            backbone=(self._backbone[rows] / STEPS_PER_ANGSTROM + self._centres[template]).astype(np.float32),
            numbers=self._numbers[rows].copy(),
            insertion_codes=self._codes[rows].tobytes().decode(),
            chi=(chi + np.pi) % (2 * np.pi) - np.pi,
            released=date.fromordinal(day) if day else None,
            description=description,
            label=label,
            predicted=predicted,
            profile=(profile.astype(np.float32) / 255) ** 2 if len(profile) else None,
            nested=nested if len(nested) and nested[0] != _NOT_NESTED else None,
        )
