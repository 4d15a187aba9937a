"""A built structure: one chain or an assembly, with any ligands that came from its template."""

import string
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from discover_core.arrays import Floats, Ints
from discover_core.geometry import runs

CHAIN_IDS = string.ascii_uppercase + string.ascii_lowercase + string.digits
"""Those that a PDB file has room for, in the order in which they are given out."""


class Subunit(NamedTuple):
    """One protein chain of a model."""

    chain_id: str
    residues: slice
    """Its place in the model's sequence and arrays."""
    query: str = ""
    template_chain: str = ""
    """The template's chain id, followed by the operator's name if it is a symmetry copy: `A`, `A#2`."""
    identity: float = 0.0
    """The share of its aligned residues that are the same in that chain."""


class Interface(NamedTuple):
    """Two chains that touch in the template."""

    chain_ids: tuple[str, str]
    residues: int
    """How many of the template's residues, on both sides together, touch the other side."""
    conserved: float
    """The share of those that are aligned to the same amino acid."""


class Atoms(NamedTuple):
    """The heavy atoms of any molecule, residue after residue."""

    points: Floats
    names: tuple[str, ...]
    elements: tuple[str, ...]
    residues: Ints
    """Each atom's place in `residue_names`."""
    residue_names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Ligand:
    """An ion, a small molecule, a glycan, a short peptide or a nucleic acid of the template, and what became of it."""

    name: str
    """Such as `ZN`, `NAG-NAG-BMA` or `DNA`."""
    origin: str
    """Its chain and first residue number in the template, and the operator's name if it is a symmetry copy."""
    kept: bool
    reason: str
    site: Ints
    """The indices of the model's residues that touch it, or for one that is left, that are aligned to its site."""
    atoms: Atoms
    polymer: str = ""
    """`peptide`, `DNA` or `RNA` for one that is written as a chain of its own."""


class AtomId(NamedTuple):
    """An atom of a model."""

    ligand: int | None
    """A place in the model's `ligands`, or None for the protein."""
    residue: int
    """A place among that ligand's residues, or in the model's sequence."""
    name: str


class Link(NamedTuple):
    """A bond of a ligand to the protein, to another ligand, or between two of its own residues."""

    kind: str
    """`metal`, `covalent` or `disulphide`."""
    atoms: tuple[AtomId, AtomId]
    """The protein's atom comes first."""


@dataclass(frozen=True, eq=False)
class Model:
    """A structure built for a query. The chains of an assembly follow one another in `sequence` and in each array."""

    sequence: str
    atoms: Floats
    """(L, 14, 3) in the order of `chemistry.residue(letter).names`. NaN past each residue's last atom."""
    confidence: Floats
    """(L,): the expected lDDT, from 0 to 100."""
    templates: tuple[str, ...]
    untemplated: Ints
    """The indices of the residues that no template covers."""
    disorder: Floats | None = None
    """(L,): the probability that each residue is disordered, if that was predicted."""
    distance_error: Floats | None = None
    """(L, L) float16: the expected error of each CB-CB distance in ångströms, up to 30, if that was predicted."""
    subunits: tuple[Subunit, ...] = ()
    """Empty unless an assembly or ligands were asked for. `chains` never is."""
    interfaces: tuple[Interface, ...] = ()
    ligands: tuple[Ligand, ...] = ()
    """Those that were kept, and those that were left."""
    links: tuple[Link, ...] = ()
    notes: tuple[str, ...] = ()
    """What else of the template is not in the model, and what to doubt."""

    def __repr__(self) -> str:
        chains = f"{len(self.chains)} chains, " if len(self.chains) > 1 else ""
        kept = ", ".join(dict.fromkeys(ligand.name for ligand in self.ligands if ligand.kept))
        sources = f"from {', '.join(self.templates) or 'no template'}" + (f", with {kept}" if kept else "")
        return (
            f"<Model of {chains}{len(self.sequence)} residues, mean confidence {self.confidence.mean():.0f}, {sources}>"
        )

    @property
    def chains(self) -> tuple[Subunit, ...]:
        """The protein chains."""
        return self.subunits or (Subunit("A", slice(0, len(self.sequence))),)

    @property
    def disordered(self) -> list[tuple[int, int]]:
        """The first and last-plus-one index of each run of ten or more residues that are more likely disordered."""
        stretches = [] if self.disorder is None else runs(self.disorder > 0.5)
        return [(first, last) for first, last in stretches if last - first >= 10]

    def locate(self, index: int) -> tuple[str, int]:
        """The chain id of the residue at this index, and its place in that chain from zero."""
        chain = self.chains[np.searchsorted([one.residues.stop for one in self.chains], index, side="right")]
        return chain.chain_id, index - chain.residues.start
