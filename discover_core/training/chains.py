"""The whole chains that the networks learn from, one of each cluster, and their domains. No test chain is loaded."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from discover_core.alphabet import AMINO_ACIDS, BACKGROUND, UNKNOWN, blosum62, encode
from discover_core.formats.labels import Label
from discover_core.formats.tables import read_table
from discover_core.networks.bundle import digest
from discover_core.records import Chain
from discover_core.training.dataset import LONGEST_IN_TRAINING, Domain, Protein, read_chains

_SHORTEST, _LONGEST = 50, 448
"""A longer chain gives one stretch of this length, since attention maps take 64 bytes a pair."""
_DISGUISED_SHARE, _MOST_CHANGED = 0.25, 0.3
_SMALLEST_DOMAIN, _LEAST_COVERAGE = 40, 0.8


def _disguised(protein: Protein, random: np.random.Generator) -> Protein:
    """ESM-2 knows a new protein less well than one of the PDB, so some letters change, with BLOSUM62's odds."""
    letters = np.array(list(protein.sequence))
    places = np.flatnonzero(random.random(len(letters)) < _MOST_CHANGED * random.uniform(0.3, 1))
    odds = (BACKGROUND * np.exp2(blosum62()[encode(protein.sequence)[places], :UNKNOWN] / 2)).cumsum(1)
    letters[places] = np.array(list(AMINO_ACIDS))[(odds < odds[:, -1:] * random.random((len(places), 1))).sum(1)]
    return replace(protein, sequence="".join(letters))


def proteins(folder: Path, table: Path, split: str, embeddings: Path) -> Iterator[Protein]:
    """Of one split of the table. Their order depends on the names alone, so the first so many are a fair sample."""
    clusters = {
        row["id"]: row["cluster"] for row in read_table(table, ["id", "split", "cluster"]) if row["split"] == split
    }
    keys, seen = {name: int(digest(name.encode()), 16) for name in clusters}, set[str]()
    for chain in read_chains(folder, sorted(keys, key=keys.__getitem__), table):
        if clusters[chain.name] not in seen and len(chain) >= _SHORTEST:
            seen.add(clusters[chain.name])
            random = np.random.default_rng(keys[chain.name])
            first = int(random.integers(max(len(chain) - _LONGEST, 0) + 1))
            protein = Protein(chain, first, chain.sequence[first : first + _LONGEST], embeddings)
            yield _disguised(protein, random) if split == "train" and random.random() < _DISGUISED_SHARE else protein


def cath_domains(chosen: Sequence[Protein], folder: Path, table: Path) -> list[Domain]:
    """The nearly whole CATH domains of these proteins. A topology counts as a fold, and each domain as a family.

    `folder` holds the chains' `features/<id>.npz`.
    """
    by_name, domains = {protein.whole.name: protein for protein in chosen}, list[Domain]()
    for row in read_table(table, ["id", "chain", "segments", "cath", "coverage"]):
        if (protein := by_name.get(row["chain"])) is None or float(row["coverage"]) < _LEAST_COVERAGE:
            continue
        spans = (map(int, segment.split("-")) for segment in row["segments"].split(","))
        kept, whole = np.concatenate([np.arange(first - 1, last) for first, last in spans]), protein.whole
        inside = protein.first <= kept.min() and kept.max() < protein.first + len(protein)
        if inside and _SMALLEST_DOMAIN <= len(kept) <= LONGEST_IN_TRAINING:
            letters, codes = ("".join(text[at] for at in kept) for text in (whole.sequence, whole.insertion_codes))
            chain = Chain(row["id"], "A", letters, whole.backbone[kept], whole.numbers[kept], codes, whole.chi[kept])
            kind, architecture, topology, superfamily = row["cath"].split(".")
            label = Label((kind, f"{architecture}-{topology}", superfamily, row["id"]), "train")
            features = folder / "features" / f"{row['chain']}.npz"
            domains.append(Domain(chain, label, features, protein, kept))
    return domains
