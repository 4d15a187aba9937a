"""The steps that lead from a folder of labelled structures to a folder of weights."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from safetensors.numpy import load_file

from discover_core.arrays import Array
from discover_core.errors import DiscoverError
from discover_core.evaluation.pairs import candidate_pairs, first_usable
from discover_core.formats.fasta import read_queries
from discover_core.formats.files import stamp
from discover_core.formats.labels import read_labels
from discover_core.formats.tables import read_table
from discover_core.kernels.pairs import DISTANCE_EDGES
from discover_core.library.build import write_library
from discover_core.library.cache import locked
from discover_core.library.index import INDEX_VERSION, Library
from discover_core.methods.treecrf.crf import Fields
from discover_core.modelling.confidence import PAIR_FEATURES, RESIDUE_FEATURES
from discover_core.networks import weights
from discover_core.networks.bundle import digest
from discover_core.networks.hardware import serial_libraries
from discover_core.networks.heads import TemplateNetwork
from discover_core.networks.language_model import LanguageModel
from discover_core.networks.manifest import write_manifest
from discover_core.networks.predict import QueryPredictor, TemplateEncoder
from discover_core.options import Options
from discover_core.ranking import names
from discover_core.ranking.parser import CUT_FEATURES
from discover_core.records import Chain
from discover_core.training import alignments, dataset
from discover_core.training.cases import Cases
from discover_core.training.confidence import example_of, fit_confidence
from discover_core.training.disorder import teacher_scores, train_disorder
from discover_core.training.fit import Run
from discover_core.training.hits.queries import chain_collection, scope_collection
from discover_core.training.hits.recipe import fit_judge
from discover_core.training.pair_network import train_pair_network
from discover_core.training.ramachandran import count_ramachandran
from discover_core.training.term_weights import best_weights
from discover_core.training.treecrf import Example, count_potential, fit_crf
from discover_core.training.vectors import train_vectors
from discover_core.work import each

log = logging.getLogger(__name__)

_CRF_STEPS = 12
_CONFIDENCE_STEPS = 10
"""For each query."""
_SPLITS = ("train", "valid")


@dataclass(frozen=True)
class Data:
    """Where the training data lie. docs/networks.md describes each. TreeCRF needs only the first two."""

    data: Path
    labels: Path
    chains: Path | None = None
    chain_split: Path | None = None
    chain_domains: Path | None = None
    sequences: Path | None = None

    def place(self, name: str) -> Path:
        """One of the optional ones."""
        path: Path | None = getattr(self, name)
        if path is None:
            raise DiscoverError(f"training the networks needs `{name}` under `training` in the config")
        return path

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever any of them does."""
        return digest(*(stamp(path).encode() for path in vars(self).values() if isinstance(path, Path)))


@dataclass
class Recipe:
    """Each step writes to the options' weights folder, or to `work` what later steps need. All take a count.

    `other_model` is another size of language model: for `vectors` the one whose template network is shared, and for
    `confidence` one that it must serve as well.
    """

    data: Data
    work: Path
    options: Options
    other_model: str = ""

    def __post_init__(self) -> None:
        self.bundle, self.threads = self.options.bundle, self.options.threads
        self.kept = self.work / f"of-{self.data.fingerprint}"
        """What is computed from the data once. It is named after them, so that it is never stale."""

    def domains(self, split: str) -> list[dataset.Domain]:
        """`train` or `valid`."""
        return dataset.load_domains(self.data.data, self.data.labels, self.kept / self.bundle.size, split)

    def library(self, name: str, chains: Iterable[Chain]) -> Library:
        """It is written once, and indexed again whenever the template network has changed."""
        with locked(self.kept):
            if not (self.kept / name).exists():
                write_library(chains, self.kept / name, self.bundle, self.threads)
        return Library(self.kept / name, self.bundle, self.threads)

    def _run(self, name: str, steps: int, *inputs: Path) -> Run:
        fingerprint = digest(self.data.fingerprint.encode(), *(stamp(path).encode() for path in inputs))
        return Run(self.work / "curves" / name, steps, fingerprint)

    def run(self, step: str, steps: int) -> None:
        """One of the methods below."""
        with serial_libraries():
            getattr(self, step)(steps)

    def relatives(self, _: int) -> None:
        """Align the domains of each split with their relatives."""
        for split in _SPLITS:
            alignments.align_relatives(self.domains(split), self.kept / f"relatives-{split}.npz")

    def embed(self, _: int) -> None:
        """Run the language model over the training and validation domains."""
        model = LanguageModel(self.bundle.name, self.bundle.device)
        dataset.embed_domains(self.domains("train") + self.domains("valid"), model, self.threads)

    def vectors(self, steps: int) -> None:
        """Train the residue network, and the template network too unless it is another size's."""
        shared = [self.bundle.file("template")] if self.other_model else []
        train, valid = (
            (domains := self.domains(split), alignments.load_relatives(domains, self.kept / f"relatives-{split}.npz"))
            for split in _SPLITS
        )
        frozen = weights.load(TemplateNetwork(), *shared) if shared else None
        residue, template = train_vectors(
            train, valid, self._run(f"vectors-{self.bundle.size}", steps, *shared), frozen
        )
        if not shared:
            weights.save(template, self.bundle.file("template"))
        weights.save(residue, self.bundle.file("residue"))

    def pairs(self, steps: int) -> None:
        """Train the pair network."""
        run = self._run(f"pairs-{self.bundle.size}", steps)
        weights.save(train_pair_network(self.domains("train"), self.domains("valid"), run), self.bundle.file("pair"))

    def ramachandran(self, _: int) -> None:
        """Count the builder's torsion tables."""
        count_ramachandran((domain.chain for domain in self.domains("train")), self.bundle.file("ramachandran"))

    def disorder(self, steps: int) -> None:
        """Distil the disorder network, and keep the teacher's scores of the full-length proteins."""
        natural = [query.sequence for query in read_queries(self.data.place("sequences")) if not query.problem]
        folded = [domain.chain.sequence for domain in self.domains("train")]
        weights.save(train_disorder(natural, folded, self._run("disorder", steps)), self.bundle.file("disorder"))
        scores = dict(zip(natural, teacher_scores(natural), strict=True))
        weights.save_arrays(scores, self.work / "disorder.safetensors")

    def chains(self) -> tuple[Library, list[dict[str, str]]]:
        """The training and validation chains, and their rows of the split's table."""
        table = self.data.place("chain_split")
        rows = [row for row in read_table(table, ["id", "split", "cluster"]) if row["split"] in _SPLITS]
        chains = dataset.read_chains(self.data.place("chains"), [row["id"] for row in rows], table)
        return self.library("chains", chains), rows

    def confidence(self, count: int) -> None:
        """Fit the confidence on the models of this many queries."""
        options = [self.options, replace(self.options, language_model=self.other_model or self.bundle.name)]
        cases = Cases(*self.chains(), load_file(self.work / "disorder.safetensors"), options)
        found = each(lambda number: list(map(example_of, cases(number))), range(count), self.threads, "Building")
        examples = [one for some in found for one in some]
        run = self._run("confidence", _CONFIDENCE_STEPS * count, self.bundle.weights)
        self.save("confidence", fit_confidence(examples, run))

    def term_weights(self, count: int) -> None:
        """Log the builder's best weights on this many validation chains, for `modelling.restraints.TermWeights`."""
        cases = Cases(*self.chains(), {}, [self.options])
        found = each(cases.searched, range(count), self.threads, "Searching")
        best_weights([(usual, truth) for usual, _, truth in found if isinstance(truth, Chain)], self.threads)

    def manifest(self, _: int) -> None:
        """Say what the finished weights fit."""
        write_manifest(self.bundle.weights, meanings())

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

        candidates = candidate_pairs(read_labels(self.data.labels), "valid", count)
        examples = [one for one in each(example, candidates, self.options.threads, "Pairs") if one]
        log.info("Fitting on %d pairs", len(examples))
        self.save("treecrf", fit_crf(examples, _CRF_STEPS, self.options.threads) | {"potential": potential})

    def save(self, network: str, arrays: dict[str, Array]) -> None:
        """Write weights that need no torch."""
        weights.save_arrays(arrays, self.bundle.file(network))

    def judge(self, count: int) -> None:
        """Fit the hit classifier and the domain parser, on queries that are made of this many validation domains."""
        cut = self.library("domains", (one.chain for split in _SPLITS for one in self.domains(split)))
        whole = chain_collection(self.chains()[0], self.data.place("chain_split"), self.data.place("chain_domains"))
        fit_judge(scope_collection(cut, self.data.labels), whole, count, self.bundle, self.kept, self.threads)


def meanings() -> dict[str, object]:
    """What today's networks read and write, for the manifest."""
    return {
        "index_version": INDEX_VERSION,
        "distance_edges": DISTANCE_EDGES.tolist(),
        "hit_features": list(names.OF_HIT),
        "list_features": list(names.OF_LIST),
        "pair_features": list(names.OF_PAIR),
        "cut_features": list(CUT_FEATURES),
        "residue_confidence_features": list(RESIDUE_FEATURES),
        "pair_confidence_features": list(PAIR_FEATURES),
    }
