"""The steps that lead from a folder of labelled structures to a folder of weights."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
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
from discover_core.networks.bundle import Bundle, digest
from discover_core.networks.first_pass import PairNetwork
from discover_core.networks.hardware import serial_libraries
from discover_core.networks.heads import ResidueNetwork, TemplateNetwork
from discover_core.networks.language_model import LanguageModel
from discover_core.networks.manifest import write_manifest
from discover_core.networks.predict import QueryPredictor, TemplateEncoder
from discover_core.networks.second_pass import TRAITS
from discover_core.options import Options
from discover_core.ranking import names
from discover_core.ranking.parser import CUT_FEATURES
from discover_core.records import Chain
from discover_core.training import alignments, dataset
from discover_core.training.cases import Cases
from discover_core.training.chains import cath_domains, proteins
from discover_core.training.confidence import example_of, fit_confidence
from discover_core.training.config import SharedSteps
from discover_core.training.crops import VALIDATION_CHAINS
from discover_core.training.dataset import Protein
from discover_core.training.disorder import teacher_scores, train_disorder
from discover_core.training.fit import Run
from discover_core.training.hits.queries import chain_collection, scope_collection
from discover_core.training.hits.recipe import fit_judge
from discover_core.training.pair_network import train_on_chains, train_on_domains
from discover_core.training.ramachandran import count_ramachandran
from discover_core.training.searched import TemplateFinder, predicted_pairs
from discover_core.training.second_pass import Searched, train_second_pass
from discover_core.training.term_weights import best_weights
from discover_core.training.treecrf import Example, count_potential, fit_crf
from discover_core.training.vectors import Split, train_vectors, widen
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

    `other_model` is another size of language model: for the vectors the one whose template network is shared, for
    `chain_pairs` the teacher, and for `second_pass` and `confidence` one that they must serve as well.
    """

    data: Data
    work: Path
    options: Options
    other_model: str = ""
    most_chains: int = SharedSteps().chains

    def __post_init__(self) -> None:
        self.bundle, self.threads = self.options.bundle, self.options.threads
        self._other = replace(self.options, language_model=self.other_model or self.bundle.name)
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
        fingerprint = digest(
            f"{self.data.fingerprint} {self.most_chains}".encode(), *(stamp(path).encode() for path in inputs)
        )
        return Run(self.work / "curves" / name, steps, fingerprint)

    def run(self, step: str, steps: int) -> None:
        """One of the methods below."""
        with serial_libraries():
            getattr(self, step)(steps)

    @cached_property
    def chains(self) -> tuple[Library, list[dict[str, str]]]:
        """The training and validation chains, and their rows of the split's table."""
        table = self.data.place("chain_split")
        rows = [row for row in read_table(table, ["id", "split", "cluster"]) if row["split"] in _SPLITS]
        chains = dataset.read_chains(self.data.place("chains"), [row["id"] for row in rows], table)
        return self.library("chains", chains), rows

    def proteins(self, split: str, bundle: Bundle | None = None) -> list[Protein]:
        """The chains of `train` or `valid` that are used, with this language model's embeddings."""
        places = self.data.place("chains"), self.data.place("chain_split")
        found = proteins(*places, split, self.kept / (bundle or self.bundle).size)
        return list(islice(found, self.most_chains if split == "train" else VALIDATION_CHAINS))

    def _with_relatives(self, name: str) -> Split:
        """The domains of `train`, `valid` or `chains`, with their alignments. Those are made once."""
        path, partners = self.kept / f"relatives-{name}.npz", alignments.SCOPE_PARTNERS
        if name in _SPLITS:
            domains = self.domains(name)
        else:
            places = self.data.place("chains"), self.data.place("chain_domains")
            domains, partners = cath_domains(self.proteins("train"), *places), alignments.CATH_PARTNERS
            path = path.with_stem(f"{path.stem}-{self.most_chains}")
        if not path.exists():
            alignments.align_relatives(domains, path, partners)
        return domains, alignments.load_relatives(domains, path)

    def relatives(self, _: int) -> None:
        """Align the domains with their relatives."""
        for name in (*_SPLITS, "chains"):
            self._with_relatives(name)

    def embed(self, _: int) -> None:
        """Run the language model over the domains and the chains."""
        model = LanguageModel(self.bundle.name, self.bundle.device)
        for split in _SPLITS:
            dataset.embed_all([one.protein for one in self.domains(split)] + self.proteins(split), model, self.threads)

    def _narrow(self, network: str) -> Path:
        """Where a network that has seen only cut domains waits for the whole chains."""
        return self.work / "before-chains" / self.bundle.file(network).name

    def vectors(self, steps: int) -> None:
        """Train the residue network on the cut domains, and the template network too unless it is another size's."""
        shared = [self.bundle.file("template")] if self.other_model else []
        run = self._run(f"vectors-{self.bundle.size}", steps, *shared)
        train, valid = map(self._with_relatives, _SPLITS)
        residue, template = train_vectors(
            train, valid, run, weights.load(TemplateNetwork(), *shared) if shared else None
        )
        if not shared:
            weights.save(template, self._narrow("template"))
        weights.save(residue, self._narrow("residue"))

    def chain_vectors(self, steps: int) -> None:
        """Train the same networks further, on the domains of the whole chains."""
        more, own = self._with_relatives("chains"), not self.other_model
        files = self._narrow("residue"), (self._narrow if own else self.bundle.file)("template")
        residue = weights.load(ResidueNetwork(more[0][0].states().shape[1]), files[0]).requires_grad_()
        template = weights.load(TemplateNetwork(), files[1]).requires_grad_(own)
        run = self._run(f"chain_vectors-{self.bundle.size}", steps, *files)
        widen(residue, template, more, self._with_relatives("valid"), run)
        if own:
            weights.save(template, self.bundle.file("template"))
        weights.save(residue, self.bundle.file("residue"))

    def _predictions(self, bundle: Bundle) -> list[Path]:
        """The files of this first pass's predictions, for the training and then the validation chains."""
        chosen = [one for split in _SPLITS for one in self.proteins(split, bundle)]
        return list(each(lambda one: predicted_pairs(one, bundle, self.kept), chosen, self.threads, "Predicting"))

    def pairs(self, steps: int) -> None:
        """Train the first pass on the cut domains."""
        train, valid = ([one.protein for one in self.domains(split)] for split in _SPLITS)
        run = self._run(f"pairs-{self.bundle.size}", steps)
        weights.save(train_on_domains(train, valid[:: 1 + len(valid) // VALIDATION_CHAINS], run), self._narrow("pair"))

    def chain_pairs(self, steps: int) -> None:
        """Train it further on the whole chains. If there is an `other_model`, its first pass teaches this one."""
        (train, valid), other = map(self.proteins, _SPLITS), self._other.bundle
        teacher = dict(zip(train + valid, self._predictions(other), strict=True)) if self.other_model else {}
        network = weights.load(PairNetwork(train[0].embedding().states.shape[1]), self._narrow("pair"))
        inputs = [self._narrow("pair"), *([other.file("pair")] if teacher else [])]
        run = self._run(f"chain_pairs-{self.bundle.size}", steps, *inputs)
        train_on_chains(network.requires_grad_(), train, valid, run, teacher)
        weights.save(network, self.bundle.file("pair"))

    def second_pass(self, steps: int) -> None:
        """Train the second pass on this size's searches, and on the first passes of both sizes."""
        (train, valid), bundles = map(self.proteins, _SPLITS), (self.bundle, self._other.bundle)
        found = each(TemplateFinder(*self.chains, self.options, self.kept), train + valid, self.threads, "Searching")
        searched = map(Searched, zip(*map(self._predictions, bundles), strict=True), found)
        run = self._run("second_pass", steps, *(one.file(name) for one in bundles for name in ("pair", "judge")))
        network = train_second_pass(train, valid, dict(zip(train + valid, searched, strict=True)), run)
        weights.save(network, self.bundle.file("second_pass"))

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

    def confidence(self, count: int) -> None:
        """Fit the confidence on the models of this many queries."""
        cases = Cases(*self.chains, load_file(self.work / "disorder.safetensors"), [self.options, self._other])
        found = each(lambda number: list(map(example_of, cases(number))), range(count), self.threads, "Building")
        examples = [one for some in found for one in some]
        run = self._run("confidence", _CONFIDENCE_STEPS * count, self.bundle.weights)
        self.save("confidence", fit_confidence(examples, run))

    def term_weights(self, count: int) -> None:
        """Log the builder's best weights on this many validation chains, for `modelling.restraints.TermWeights`."""
        cases = Cases(*self.chains, {}, [self.options])
        found = each(cases.searched, range(count), self.threads, "Searching")
        best_weights([(usual, truth) for usual, truth, *_ in found if isinstance(truth, Chain)], self.threads)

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
        whole = chain_collection(self.chains[0], self.data.place("chain_split"), self.data.place("chain_domains"))
        fit_judge(scope_collection(cut, self.data.labels), whole, count, self.bundle, self.kept, self.threads)


def meanings() -> dict[str, object]:
    """What today's networks read and write, for the manifest."""
    return {
        "index_version": INDEX_VERSION,
        "distance_edges": DISTANCE_EDGES.tolist(),
        "template_traits": list(TRAITS),
        "hit_features": list(names.OF_HIT),
        "list_features": list(names.OF_LIST),
        "pair_features": list(names.OF_PAIR),
        "cut_features": list(CUT_FEATURES),
        "residue_confidence_features": list(RESIDUE_FEATURES),
        "pair_confidence_features": list(PAIR_FEATURES),
    }
