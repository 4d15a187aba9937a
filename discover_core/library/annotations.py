"""What a library can be told of its templates beyond their files: labels, profiles, and that they are predicted."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from discover_core.errors import DiscoverError
from discover_core.formats.inputs import files_by_stem, read_family
from discover_core.records import Chain
from discover_core.records.inputs import Msa


@dataclass(frozen=True)
class Annotations:
    """All optional."""

    labels: Mapping[str, str] = field(default_factory=dict)
    """SCOPe or CATH labels by template id."""
    profiles: Path | None = None
    """A folder of profiles or multiple alignments that are named after the templates."""
    predicted: bool = False
    """Whether every structure is a prediction with pLDDT for B-factors, though its file does not say so."""

    @cached_property
    def _profile_files(self) -> dict[str, list[Path]]:
        if self.profiles and not self.profiles.is_dir():
            raise DiscoverError(f"{self.profiles}: no such folder")
        return files_by_stem(self.profiles) if self.profiles else {}

    def _with_family(self, chain: Chain, kept: Chain) -> Chain:
        """The file may hold residues that the structure lacks. `kept` is the part of the chain that is stored."""
        path, family = read_family(self._profile_files.get(chain.name.casefold(), []), chain.name)
        if not family:
            return kept
        from discover_core.methods.treecrf import nesting
        from discover_core.pairing import check_match, pair_residues
        from discover_core.supplied import msa

        whole = family.sequence and pair_residues(family.sequence, chain).identical.sum() > 0.95 * len(chain)
        if not whole:
            check_match(path, family, chain.sequence, "the template")
        placed = pair_residues(family.sequence or chain.sequence, kept).pairs
        rows = np.rint(np.interp(np.arange(len(kept)), placed[:, 1], placed[:, 0])).astype(int)
        if not isinstance(family, Msa):
            return replace(kept, profile=family.frequencies[rows])
        columns, pairs = msa.on_query(family, 0)[:, rows], nesting.contacts_of(kept)
        nested = nesting.best_nesting(len(kept), pairs, msa.mutual_information(columns, pairs))
        return replace(kept, profile=msa.henikoff_profile(columns), nested=nested)

    def __call__(self, chain: Chain) -> Chain:
        """The chain as the library keeps it: a prediction loses its unsure parts."""
        label, predicted = self.labels.get(chain.name, chain.label), chain.predicted or self.predicted
        kept = replace(chain, label=label, predicted=predicted).confident_part()
        return self._with_family(chain, kept) if len(kept) else kept
