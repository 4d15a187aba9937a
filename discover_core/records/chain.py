"""A protein chain: a template, a native or a model that was read from a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from discover_core import geometry
from discover_core.arrays import Floats, Ints

CONFIDENT_PLDDT = 70


class Couplings(NamedTuple):
    """How strongly residues that are in contact vary together in the chain's family."""

    pairs: Ints
    """(n, 2): the residues, each pair once and in order."""
    strengths: Floats
    """(n,): mutual information, in nats."""


@dataclass(frozen=True, eq=False)
class Chain:
    """The observed residues of one protein chain, and what is known about it. Text that is not known is empty."""

    name: str
    """The template id."""
    chain_id: str
    """The author's chain id."""
    sequence: str
    backbone: Floats
    """(L, 4, 3) float32: N, CA, C and O. Atoms that the file lacks are estimated."""
    numbers: Ints
    """(L,) int32: the author's residue numbers."""
    insertion_codes: str
    """One character for each residue, a space for none."""
    chi: Floats
    """(L, 4) float32: side-chain torsions, NaN where there are none."""
    released: date | None = None
    description: str = ""
    """The entry's title."""
    label: str = ""
    """Its place in SCOPe or CATH, such as `c.47.1.2`."""
    predicted: bool = False
    b_factors: Floats | None = None
    """(L,) of the CA atoms, which for a prediction are its pLDDT. A library does not keep them."""
    profile: Floats | None = None
    """(L, 20) frequencies, if the user gave some."""
    couplings: Couplings | None = None
    """From its multiple alignment, if the user gave one."""

    author_numbering: bool = True
    """False where `chain_id`, `numbers` and `insertion_codes` are not the author's, and must not be shown."""
    pdb_entry: str = ""
    """The id of the PDB entry that it comes from, in lower case."""
    entity: str = ""
    """The number that the entry gives to this molecule, and to its other copies."""
    molecule: str = ""
    """The protein's name."""
    fold_name: str = ""
    """The name of the label's SCOPe fold or CATH topology."""
    superfamily_name: str = ""
    resolution: float | None = None
    """In Å."""
    ligands: tuple[str, ...] = ()
    """What is bound to it, but for water and additives: component ids, and `peptide`, `DNA` or `RNA`."""
    oligomeric_state: str = ""
    """Of the first assembly that holds it, counting protein chains: `monomer`, `homodimer`, `hetero-14-mer`."""
    cross_references: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Ids by database: `uniprot`, `pfam`, `ec`, `cath` and `scop`."""
    copies: tuple[str, ...] = ()
    """Of a hit's template: the identical and nearly identical templates that it stands for."""
    copy_ligands: Mapping[str, str] = field(default_factory=dict)
    """The ligands that only its `copies` have, each with the best copy that has it."""

    def __len__(self) -> int:
        return len(self.sequence)

    def __repr__(self) -> str:
        return f"<Chain {self.name}: {len(self)} residues{f', {self.molecule}' if self.molecule else ''}>"

    @property
    def trace(self) -> Floats:
        """(L, 3): the CA atoms."""
        return self.backbone[:, geometry.CA]

    @cached_property
    def positions(self) -> Ints:
        """(L,): sequence positions that count the residues missing at breaks."""
        return geometry.positions(self.trace, self.numbers)

    @property
    def label_name(self) -> str:
        """What the label means: the superfamily's name, or the fold's where that has none."""
        return self.superfamily_name or self.fold_name

    @property
    def url(self) -> str:
        """The page of its PDB entry or AlphaFold DB model."""
        if self.pdb_entry:
            return f"https://www.rcsb.org/structure/{self.pdb_entry}"
        if self.name.startswith("AF-") and (accessions := self.cross_references.get("uniprot")):
            return f"https://alphafold.ebi.ac.uk/entry/{accessions[0]}"
        return ""

    @property
    def plddt(self) -> Floats | None:
        """(L,) from 0 to 100, if this is a prediction and its B-factor column can be a pLDDT.

        Programs that prepare predictions for crystallography put B-factors or errors in Å there. Those are low where
        the prediction is sure: lower than any pLDDT, or lowest in the core. One low value throughout is a filler.
        """
        if not self.predicted or self.b_factors is None or not self.b_factors.any():
            return None
        values = self.b_factors * (100 if self.b_factors.max() <= 1 else 1)
        if values.max() > 100 or np.quantile(values, 0.1) < 15:
            return None
        if np.ptp(values) and np.median(values) < CONFIDENT_PLDDT:
            from_centre = np.linalg.norm(self.trace - self.trace.mean(axis=0), axis=1)
            return None if np.corrcoef(values, from_centre)[0, 1] > 0.3 else values
        return values if values.max() >= CONFIDENT_PLDDT else None

    def confident_part(self) -> "Chain":
        """A prediction without its runs of three or more residues under a pLDDT of 70. Any other chain, whole."""
        if (plddt := self.plddt) is None:
            return self
        keep = np.ones(len(self), dtype=bool)
        for first, last in geometry.runs(plddt < CONFIDENT_PLDDT):
            keep[first:last] = last - first < 3
        arrays = {name: values[keep] for name, values in vars(self).items() if isinstance(values, np.ndarray)}
        arrays.pop("positions", None)
        letters = {name: "".join(compress(getattr(self, name), keep)) for name in ("sequence", "insertion_codes")}
        return replace(self, **arrays, **letters)  # type: ignore[arg-type]
