"""The training domains, and the slow things computed from them once. Test folds are never loaded."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from discover_core.arrays import Floats
from discover_core.errors import DiscoverError
from discover_core.formats.files import plain_stem, staged
from discover_core.formats.labels import FOLD, SUPERFAMILY, Label, read_labels
from discover_core.formats.structure import read_chain
from discover_core.networks.language_model import LanguageModel
from discover_core.records import Chain
from discover_core.work import each

LONGEST_IN_TRAINING = 400
"""Longer domains hold a tenth of the training residues but a third of the attention maps' bytes."""


@dataclass(frozen=True, eq=False)
class Domain:
    """One labelled structure."""

    chain: Chain
    label: Label
    features_file: Path
    embeddings: Path

    @cached_property
    def truth(self) -> dict[str, Floats]:
        """`profile`, `structure_profile` and `area`, by residue."""
        with np.load(self.features_file) as file:
            return dict(file)

    def cached(self, kind: str) -> Path:
        """Where this domain's `states` or `attention` lie."""
        return self.embeddings / f"{self.chain.name}.{kind}.npy"

    def states(self) -> torch.Tensor:
        """The language model's states."""
        return torch.from_numpy(np.load(self.cached("states")))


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
        Domain(chain, wanted[chain.name], data / "features" / f"{chain.name}.npz", embeddings)
        for chain in read_chains(data, wanted, labels_file)
    ]
    return [domain for domain in domains if split != "train" or len(domain.chain) <= LONGEST_IN_TRAINING]


def sampling_weights(domains: list[Domain]) -> Floats:
    """Probabilities that hold back large superfamilies and folds."""
    sizes = Counter(domain.label.sccs[:level] for domain in domains for level in (FOLD, SUPERFAMILY))
    weights = np.array([(sizes[d.label.sccs[:FOLD]] * sizes[d.label.sccs[:SUPERFAMILY]]) ** -0.15 for d in domains])
    return weights / weights.sum()


def embed_domains(domains: list[Domain], model: LanguageModel, threads: int) -> None:
    """Cache the language model's output. What is already there is kept, so the folder is named after the data."""

    def embed(domain: Domain) -> None:
        embedding = model.embed(domain.chain.sequence)
        for kind, values in (("attention", embedding.attention), ("states", embedding.states)):
            with staged(domain.cached(kind)) as draft:
                np.save(draft, values.cpu().numpy())

    list(each(embed, [domain for domain in domains if not domain.cached("states").exists()], threads, "Embedding"))


def state_statistics(domains: list[Domain]) -> tuple[torch.Tensor, torch.Tensor]:
    """The mean and standard deviation of each state, over a sample of the domains."""
    states = torch.cat([domain.states() for domain in domains[:: max(1, len(domains) // 200)]]).float()
    return states.mean(0), states.std(0) + 0.01
