"""Structural alignments between training domains of one fold: the truth that the vectors learn."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from discover_core.arrays import Ints
from discover_core.evaluation.tm_align import tm_align
from discover_core.formats.files import staged
from discover_core.formats.labels import FAMILY, FOLD, SUPERFAMILY
from discover_core.training.dataset import Domain
from discover_core.work import progress

Relatives = dict[int, dict[int, Ints]]
"""`relatives[a][b]` holds the aligned residues of domains a and b, in that order."""

SCOPE_PARTNERS, CATH_PARTNERS = {FAMILY: 1, SUPERFAMILY: 2, FOLD: 2}, {SUPERFAMILY: 2, FOLD: 1}
"""How many relatives a domain is aligned with at each level."""
_LOWEST_TM = 0.45


def align_relatives(domains: list[Domain], path: Path, partners: dict[int, int]) -> None:
    """Align each domain with a few relatives at each level, and save the pairs that superpose well."""
    random = np.random.default_rng(0)
    folds = defaultdict(list)
    for index, domain in enumerate(domains):
        folds[domain.label.sccs[:FOLD]].append(index)
    chosen = set()
    for a, domain in enumerate(domains):
        fold = folds[domain.label.sccs[:FOLD]]
        for level, count in partners.items():
            relatives = [b for b in fold if b != a and domain.label.shared(domains[b].label) == level]
            chosen |= {(min(a, b), max(a, b)) for b in random.permutation(relatives)[: 1 if len(fold) > 60 else count]}
    kept = {}
    for a, b in progress(sorted(chosen), "Aligning relatives", len(chosen)):
        alignment, *scores = tm_align(domains[a].chain, domains[b].chain)
        if max(scores) > _LOWEST_TM and len(alignment.pairs):
            kept[f"{domains[a].chain.name} {domains[b].chain.name}"] = alignment.pairs.astype(np.int16)
    with staged(path) as draft:
        np.savez(draft, allow_pickle=False, **kept)


def load_relatives(domains: list[Domain], path: Path) -> Relatives:
    """Read what `align_relatives` saved."""
    index = {domain.chain.name: k for k, domain in enumerate(domains)}
    relatives: Relatives = defaultdict(dict)
    with np.load(path) as file:
        for key, pairs in file.items():
            a, b = (index[name] for name in key.split())
            relatives[a][b], relatives[b][a] = pairs.astype(int), pairs[:, ::-1].astype(int)
    return relatives
