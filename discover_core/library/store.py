"""A library's structures: everything but the index that the template network derives from them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from discover_core.alphabet import decode
from discover_core.arrays import Array, Bytes, Ints
from discover_core.errors import DiscoverError
from discover_core.library import format1
from discover_core.library.columns import MANIFEST, Block, Columns
from discover_core.library.lines import Lines, Places
from discover_core.library.packing import (
    COUPLING,
    DETAILS,
    FORMAT,
    NO_CHI,
    STEPS_PER_ANGSTROM,
    as_line,
    pack,
    pack_details,
    unpack_details,
)
from discover_core.records import Chain
from discover_core.records.chain import Couplings

SHORTEST_TEMPLATE, LONGEST_TEMPLATE = 5, 10_000
_BY_RESIDUE = {"letters.bin": 1, "backbone.bin": 24, "numbers.bin": 4, "insertion_codes.bin": 1, "chi.bin": 4}
"""Bytes for each residue."""


def refusal(chain: Chain) -> str:
    """Why a chain cannot be a template, or nothing."""
    if not SHORTEST_TEMPLATE <= len(chain) <= LONGEST_TEMPLATE:
        counted = "confident residues" if chain.predicted else "residues"
        return f"{len(chain):,} {counted} is outside {SHORTEST_TEMPLATE} to {LONGEST_TEMPLATE:,}"
    if not np.ptp(chain.backbone, axis=(0, 1)).max() < 1000:
        return "it spans more than 1,000 Å"
    return ""


class Structures:
    """The chains of a library folder, memory-mapped. Templates are known by their place, counting from 0.

    Attributes:
        skipped: A line for each file or chain that was left out, with the cause.
        fingerprint: Changes whenever a template does.
        names: Each template's id.
        lengths: Each template's number of residues.
        starts: Each template's first row in the arrays that go by residue.
        released: Each template's release, in ordinal days, or 0 where it is not known.
        letters: Every residue's code.
    """

    def __init__(self, folder: Path) -> None:
        if not (folder / MANIFEST).is_file():
            raise DiscoverError(f"{folder} is not a library. Make one with: discover library build FOLDER -o LIBRARY")
        self.folder, self.columns = folder, (columns := Columns(folder))
        self.format = columns.manifest.get("format")
        if self.format not in (1, FORMAT):
            raise DiscoverError(f"{folder} has library format {self.format}; upgrade DisCovER to read it")
        self.fingerprint: str = columns.manifest["fingerprint"]
        self._details_file = columns.manifest.get("details", DETAILS)
        # All are mapped now, so that they outlast a change to the library.
        self._files: dict[str, Bytes] = {name: columns.map(name, "u1") for name in columns.manifest["bytes"]}
        self._lacking = format1.lacking_files(columns) if self.format == 1 else {}
        self._files |= {name: np.frombuffer(content, np.uint8) for name, content in self._lacking.items()}
        self.names, self._notes, self._details, self.skipped = (
            Lines(self._array(name, "u1")) for name in ("names.txt", "notes.txt", self._details_file, "skipped.txt")
        )
        templates = self._array("templates.bin", "<i4", 5)
        self.lengths: Ints = templates[:, 0].astype(np.int64)
        self.starts: Ints = np.cumsum(self.lengths) - self.lengths
        self.released: Ints = templates[:, 1]
        self.letters: Bytes = self._array("letters.bin", "u1")
        self._centres = templates[:, 2:]

    def _array(self, name: str, dtype: str | np.dtype[Any], *shape: int) -> Array:
        return self._files.get(name, np.zeros(0, np.uint8)).view(dtype).reshape(-1, *shape)

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def _given_starts(self) -> Ints:
        """(templates + 1, 2): the first row of each among the given profiles, and among the couplings."""
        return np.cumsum(np.pad(self._array("given.bin", "<i4", 2), ((1, 0), (0, 0))), axis=0)

    @cached_property
    def places(self) -> Mapping[str, int]:
        """Each template's place, by id."""
        return Places(self.names)

    def sequence(self, template: int) -> str:
        """One template's sequence."""
        return decode(self.letters[self.span(template)])

    def sequences(self) -> Iterator[str]:
        """Every template's, in order."""
        return map(self.sequence, range(len(self)))

    def span(self, template: int) -> slice:
        """A template's rows in the arrays that go by residue."""
        return slice(self.starts[template], self.starts[template] + self.lengths[template])

    def details(self, template: int) -> dict[str, Any]:
        """The fields of a template's Chain that describe it, which are quicker to read than the whole."""
        chain_id, description = self._notes[template].split("\t", 1)
        own = {"name": self.names[template], "chain_id": chain_id, "description": description}
        return own | unpack_details(self._details[template])

    def chain(self, template: int) -> Chain:
        """One template, in its file's frame."""
        rows, day = self.span(template), int(self.released[template])
        chi, backbone = self._array("chi.bin", "u1", 4)[rows], self._array("backbone.bin", "<i2", 4, 3)[rows]
        angles = np.where(chi == NO_CHI, np.nan, chi.astype(np.float32) * (2 * np.pi / NO_CHI))
        in_profiles, in_couplings = (slice(*ends) for ends in self._given_starts[template : template + 2].T)
        profile = self._array("given_profiles.bin", "u1", 20)[in_profiles]
        couplings = self._array("given_couplings.bin", COUPLING)[in_couplings]
        return Chain(
            sequence=self.sequence(template),
            backbone=(backbone / STEPS_PER_ANGSTROM + self._centres[template]).astype(np.float32),
            numbers=self._array("numbers.bin", "<i4")[rows].copy(),
            insertion_codes=self._files["insertion_codes.bin"][rows].tobytes().decode(),
            chi=(angles + np.pi) % (2 * np.pi) - np.pi,
            released=date.fromordinal(day) if day else None,
            profile=(profile.astype(np.float32) / 255) ** 2 if len(profile) else None,
            couplings=Couplings(couplings["pair"].astype(int), couplings["strength"].copy())
            if len(couplings)
            else None,
            **self.details(template),
        )

    def standing_for(self, template: int, copies: Sequence[int]) -> Chain:
        """One template with the ids of these copies, which come best first, and the ligands that they add."""
        chain, added = self.chain(template), dict[str, str]()
        for copy in copies:
            for ligand in unpack_details(self._details[copy])["ligands"]:
                if ligand not in chain.ligands:
                    added.setdefault(ligand, self.names[copy])
        return replace(chain, copies=tuple(self.names[copy] for copy in copies), copy_ligands=added)

    def block(self, first: int, last: int) -> Block:
        """The templates from `first` up to `last`, without it, as they are stored."""
        start, end = self.starts[first], self.starts[last - 1] + self.lengths[last - 1]
        in_profiles, in_couplings = (slice(*ends) for ends in self._given_starts[[first, last]].T)
        parts = {
            "names.txt": self.names.raw(first, last),
            "notes.txt": self._notes.raw(first, last),
            DETAILS: self._details.raw(first, last),
            "templates.bin": self._array("templates.bin", "u1", 20)[first:last],
            **{name: self._array(name, "u1", size)[start:end] for name, size in _BY_RESIDUE.items()},
            "given.bin": self._array("given.bin", "u1", 8)[first:last],
            "given_profiles.bin": self._array("given_profiles.bin", "u1", 20)[in_profiles],
            "given_couplings.bin": self._array("given_couplings.bin", "u1", COUPLING.itemsize)[in_couplings],
        }
        return last - first, {name: part.reshape(-1).data for name, part in parts.items()}

    def _upgrade(self) -> None:
        if self.format == 1:
            self.columns.manifest.pop("skipped", None)
            self.columns.append([(0, self._lacking)], format1.OUTDATED, format=FORMAT)

    def extend(self, chains: Iterable[Chain], skipped: Sequence[str], **notes: Any) -> None:
        """Add templates on disk. The caller holds the folder's lock, and opens the library again to see them."""
        self._upgrade()
        self.columns.append(blocks_of(chains, skipped, self._details_file), **notes)

    def rewrite_details(self, details: Iterable[Mapping[str, Any]]) -> None:
        """Replace every template's details on disk, on the terms of `extend`."""
        self._upgrade()
        name = f"details-{self.columns.manifest['fingerprint']}.jsonl"
        blocks = ((0, {name: pack_details(fields)}) for fields in details)
        self.columns.append(blocks, [self._details_file], details=name)


def blocks_of(chains: Iterable[Chain], skipped: Sequence[str], details_file: str = DETAILS) -> Iterator[Block]:
    """Chains as they are stored, and then why others were skipped. `skipped` may grow while the chains are made."""
    for files in map(pack, chains):
        files[details_file] = files.pop(DETAILS)
        yield 1, files
    yield 0, {"skipped.txt": b"".join(map(as_line, skipped))}
