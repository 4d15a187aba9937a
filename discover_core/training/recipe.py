"""The steps that lead from a folder of labelled structures to a folder of weights."""

import logging
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file

from discover_core.arrays import Array
from discover_core.evaluation.decoys import KINDS, make_decoy
from discover_core.evaluation.pairs import candidate_pairs, first_usable
from discover_core.formats.files import staged
from discover_core.formats.labels import FOLD, read_labels
from discover_core.library.build import write_library
from discover_core.library.index import Library
from discover_core.methods.treecrf.crf import Fields
from discover_core.networks import weights
from discover_core.networks.hardware import serial_libraries
from discover_core.networks.heads import TemplateNetwork
from discover_core.networks.language_model import Embedding, LanguageModel
from discover_core.networks.predict import QueryHeads, QueryPredictor, TemplateEncoder
from discover_core.options import Options
from discover_core.training import alignments, dataset
from discover_core.training.judge import TrainingSearch, fit_judge, training_search
from discover_core.training.pair_network import train_pair_network
from discover_core.training.ramachandran import count_ramachandran
from discover_core.training.treecrf import Example, count_potential, fit_crf
from discover_core.training.vectors import train_vectors
from discover_core.work import each

log = logging.getLogger(__name__)

_QUERIES_PER_DECOY, _CRF_STEPS = 5, 12


@dataclass
class Recipe:
    """Reads `data` and `labels`, caches in `work`, and writes to the options' weights folder. Every step resumes."""

    data: Path
    labels: Path
    work: Path
    options: Options

    def __post_init__(self) -> None:
        self.bundle = self.options.bundle
        self.own = self.work / self.bundle.size

    def domains(self, split: str) -> list[dataset.Domain]:
        """`train` or `valid`."""
        return dataset.load_domains(self.data, self.labels, self.own / "embeddings", split)

    def run(self, step: str, steps: int) -> None:
        """One of the methods below."""
        with serial_libraries():
            getattr(self, step)(steps)

    def relatives(self, _: int) -> None:
        """Align the training domains with their relatives."""
        alignments.align_relatives(self.domains("train"), self.work / "relatives.npz")

    def embed(self, _: int) -> None:
        """Run the language model over the training and validation domains."""
        dataset.embed_domains(
            self.domains("train") + self.domains("valid"),
            LanguageModel(self.bundle.name, self.bundle.device),
            self.options.threads,
        )

    def vectors(self, steps: int) -> None:
        """Train the residue network, and the template network too unless the weights folder has one."""
        domains, existing = self.domains("train"), self.bundle.file("template")
        frozen = weights.load(TemplateNetwork(), existing) if existing.exists() else None
        relatives = alignments.load_relatives(domains, self.work / "relatives.npz")
        residue, template = train_vectors(domains, relatives, steps, self.own / "vectors.safetensors", frozen)
        weights.save(residue, self.bundle.file("residue"))
        if not frozen:
            weights.save(template, existing)

    def pairs(self, steps: int) -> None:
        """Train the pair network."""
        weights.save(
            train_pair_network(self.domains("train"), steps, self.own / "pair.safetensors"), self.bundle.file("pair")
        )

    def ramachandran(self, _: int) -> None:
        """Count the builder's torsion tables."""
        count_ramachandran(self.domains("train"), self.bundle.weights / "ramachandran.safetensors")

    def treecrf(self, count: int) -> None:
        """Fit both CRFs on this many pairs of the validation folds, whose features are as good as a new protein's."""
        chains = {domain.chain.name: domain.chain for domain in self.domains("valid")}
        potential = count_potential(domain.chain for domain in self.domains("train"))
        predict, encode = cache(QueryPredictor(self.bundle)), TemplateEncoder(self.bundle)

        def example(candidates: list[tuple[str, str]]) -> Example | None:
            if not (found := first_usable(candidates, chains.__getitem__)):
                return None
            fields = Fields(predict(found[0].sequence), potential)
            return Example(fields, fields.partners(found[1]), encode(found[1]), found[2].pairs)

        candidates = candidate_pairs(read_labels(self.labels), "valid", count)
        examples = [one for one in each(example, candidates, self.options.threads, "Pairs") if one]
        log.info("Fitting on %d pairs", len(examples))
        self.save("treecrf", fit_crf(examples, _CRF_STEPS, self.options.threads) | {"potential": potential})

    def save(self, network: str, arrays: dict[str, Array]) -> None:
        """Write weights that need no torch."""
        with staged(self.bundle.file(network)) as draft:
            save_file({name: np.ascontiguousarray(values) for name, values in arrays.items()}, draft)

    def searches(self, most: int) -> tuple[list[TrainingSearch], list[dataset.Domain]]:
        """Search the training and validation domains with up to `most` of the latter, then with decoys."""
        valid = self.domains("valid")
        domains, folder = self.domains("train") + valid, self.work / "library"
        if not folder.exists():
            write_library((domain.chain for domain in domains), folder, self.bundle, self.options.threads)
        library, labels = Library(folder, self.bundle, self.options.threads), [domain.label for domain in domains]
        language_model = LanguageModel(self.bundle.name, self.bundle.device)
        heads = QueryHeads(self.bundle, 2 * language_model.width)
        queries = [valid[at] for at in np.random.default_rng(0).permutation(len(valid))[:most]]

        def search(at: int) -> TrainingSearch:
            domain = queries[at % len(queries)]
            if at < len(queries):
                embedding = Embedding(domain.states(), torch.from_numpy(np.load(domain.cached("attention"))))
                return training_search(heads(domain.chain.sequence, embedding), domain, library, labels, at)
            decoy = make_decoy(domain.chain.sequence, KINDS[at % len(KINDS)], np.random.default_rng(at))
            return training_search(heads(decoy, language_model.embed(decoy)), None, library, labels, at)

        count = len(queries) + len(queries) // _QUERIES_PER_DECOY
        return list(each(search, range(count), self.options.threads, "Searching")), queries

    def judge(self, most: int) -> None:
        """Fit the judge."""
        self.save_judge(*self.searches(most))

    def save_judge(self, searches: list[TrainingSearch], queries: list[dataset.Domain]) -> None:
        """Large folds are held back, and a decoy counts as an average query."""
        importance = np.ones(len(searches))
        importance[: len(queries)] = dataset.sampling_weights(queries) * len(queries)
        folds = np.unique([".".join(domain.label.sccs[:FOLD]) for domain in queries], return_inverse=True)[1]
        self.save("judge", fit_judge(searches, importance, np.resize(folds, len(searches))))
