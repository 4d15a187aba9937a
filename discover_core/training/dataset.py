"""The training domains, and the slow things computed from them once. Test folds are never loaded."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from discover_core.arrays import Floats, Ints
from discover_core.errors import DiscoverError
from discover_core.formats.files import plain_stem, staged
from discover_core.formats.labels import FOLD, SUPERFAMILY, Label, read_labels
from discover_core.formats.structure import read_chain
from discover_core.networks.bundle import digest
from discover_core.networks.language_model import Embedding, LanguageModel
from discover_core.records import Chain
from discover_core.work import each

LONGEST_IN_TRAINING = 400
"""Longer domains hold a tenth of the training residues but a third of the attention maps' bytes."""


@dataclass(frozen=True, eq=False)
class Protein:
    """A chain, or a stretch of a long one, whose embedding is cached."""

    whole: Chain
    first: int
    """The index of its first residue in that chain."""
    sequence: str
    """What the networks are shown. In some training chains a part of the letters is changed."""
    embeddings: Path

    def __len__(self) -> int:
        return len(self.sequence)

    @property
    def backbone(self) -> Floats:
        """(L, 4, 3)."""
        return self.whole.backbone[self.first : self.first + len(self)]

    def cached(self, kind: str) -> Path:
        """Where the language model's `states` or `attention` lie."""
        return self.embeddings / f"{digest(self.sequence.encode())}.{kind}.npy"

    def embedding(self) -> Embedding:
        """The language model's view, from the cache."""
        return Embedding(*(torch.from_numpy(np.load(self.cached(kind))) for kind in ("states", "attention")))


@dataclass(frozen=True, eq=False)
class Domain:
    """One labelled structure. It is these `residues` of a whole chain, which the language model reads as context."""

    chain: Chain
    label: Label
    features_file: Path
    protein: Protein
    residues: Ints

    @cached_property
    def truth(self) -> dict[str, Floats]:
        """`profile`, `structure_profile` and `area`, by residue."""
        with np.load(self.features_file) as file:
            return {name: file[name][self.residues] for name in ("profile", "structure_profile", "area")}

    def states(self) -> torch.Tensor:
        """The language model's states."""
        states = np.load(self.protein.cached("states"), mmap_mode="r")
        return torch.from_numpy(states[self.residues - self.protein.first])


def read_chains(folder: Path, names: Collection[str], table: Path) -> Iterator[Chain]:
    """The structures in a folder's `pdb/` that this table names."""
    files = {plain_stem(file): file for file in (folder / "pdb").iterdir()}
    if missing := set(names) - files.keys():
        raise DiscoverError(f"{folder / 'pdb'} has no structure for {min(missing)} of {table}")
    return (replace(read_chain(files[name]), name=name) for name in names)


def load_domains(data: Path, labels_file: Path, embeddings: Path, split: str) -> list[Domain]:
    """One split of a folder that holds structures in `pdb/` and `features/<id>.npz`."""
    wanted = {name: label for name, label in read_labels(labels_file).items() if label.split == split}
    if not wanted:
        raise DiscoverError(f"{labels_file}: no domain has the split {split!r}")
    domains = [
        Domain(
            chain,
            wanted[chain.name],
            data / "features" / f"{chain.name}.npz",
            Protein(chain, 0, chain.sequence, embeddings),
            np.arange(len(chain)),
        )
        for chain in read_chains(data, wanted, labels_file)
    ]
    return [domain for domain in domains if split != "train" or len(domain.chain) <= LONGEST_IN_TRAINING]


def sampling_weights(domains: list[Domain]) -> Floats:
    """Probabilities that hold back large superfamilies and folds."""
    sizes = Counter(domain.label.sccs[:level] for domain in domains for level in (FOLD, SUPERFAMILY))
    weights = np.array([(sizes[d.label.sccs[:FOLD]] * sizes[d.label.sccs[:SUPERFAMILY]]) ** -0.15 for d in domains])
    return weights / weights.sum()


def embed_all(proteins: Sequence[Protein], model: LanguageModel, threads: int) -> None:
    """Cache the language model's output. What is already there is kept."""

    def embed(protein: Protein) -> None:
        embedding = model.embed(protein.sequence)
        for kind, values in (("attention", embedding.attention), ("states", embedding.states)):
            with staged(protein.cached(kind)) as draft:
                np.save(draft, values.cpu().numpy())

    missing = {protein.sequence: protein for protein in proteins if not protein.cached("states").exists()}
    list(each(embed, list(missing.values()), threads, "Embedding"))


def state_statistics(proteins: Sequence[Protein]) -> tuple[torch.Tensor, torch.Tensor]:
    """The mean and standard deviation of each state, over a sample of them."""
    sample = [np.load(protein.cached("states")) for protein in proteins[:: max(1, len(proteins) // 200)]]
    states = torch.from_numpy(np.concatenate(sample)).float()
    return states.mean(0), states.std(0) + 0.01
