"""Running the networks: features of a query from its sequence, and of a template from its backbone."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch

from discover_core import geometry
from discover_core.alphabet import encode
from discover_core.arrays import Bytes
from discover_core.features.query import QueryFeatures
from discover_core.features.template import TemplateFeatures
from discover_core.formats.files import stamp
from discover_core.networks import weights
from discover_core.networks.bundle import Bundle
from discover_core.networks.first_pass import PairNetwork
from discover_core.networks.hardware import best_device, explained_failures, fast_dtype
from discover_core.networks.heads import (
    NEIGHBOURS,
    TORSION_BINS,
    ResidueNetwork,
    TemplateNetwork,
    TemplateOutputs,
)
from discover_core.networks.language_model import Embedding, LanguageModel
from discover_core.networks.pair_maps import stored_pairs
from discover_core.networks.template_graph import graph, states_of
from discover_core.records import Chain
from discover_core.supplied.blend import average, smoothed
from discover_core.supplied.msa import typical_homologues
from discover_core.work import available_memory

_HOMOLOGUES = 3
_LONG_QUERY, _ROOM_FOR_A_LONG_QUERY = 700, 4e9
"""Longer queries take gigabytes, so only one for so many bytes of memory goes through the networks at a time."""


class TemplateEncoder:
    """The template network. It is small enough that a GPU would gain nothing."""

    def __init__(self, bundle: Bundle) -> None:
        self.dtype = fast_dtype()
        self.network = weights.load(TemplateNetwork(), bundle.file("template")).to(self.dtype)

    @torch.inference_mode()
    def __call__(self, chain: Chain) -> TemplateFeatures:
        letters, states, torsions = encode(chain.sequence), states_of(chain), geometry.torsions(chain.backbone)
        # torch compiles each new shape of matrix product, so lengths are rounded up with a second, blank chain.
        spare = -len(chain) % 32
        nodes, nearest, edges = (
            torch.from_numpy(np.concatenate([part, np.zeros((spare, *part.shape[1:]), part.dtype)]))
            for part in graph(letters, chain.backbone, chain.positions, states, torsions, NEIGHBOURS)
        )
        padded = self.network(
            nodes.to(self.dtype), nearest, edges.to(self.dtype), torch.arange(len(nodes)) < len(chain)
        )
        out = TemplateOutputs(*(values[: len(chain)] for values in padded))
        profile = out.profile.softmax(1).numpy() if chain.profile is None else smoothed(chain.profile)
        profiles = (profile, out.structure_profile.softmax(1).numpy())
        return TemplateFeatures.pack(out.vector.numpy(), *profiles, states, out.accessibility.numpy(), torsions)


class QueryHeads:
    """The two networks on top of the language model."""

    def __init__(self, bundle: Bundle, states: int) -> None:
        self.device = best_device(bundle.device)
        self.residue = weights.load(ResidueNetwork(states), bundle.file("residue")).to(self.device)
        self.pair = weights.load(PairNetwork(states), bundle.file("pair")).to(self.device)
        self.background = self.pair.background.cpu().numpy().copy()
        if self.device.type == "cpu":
            self.pair.to(fast_dtype())

    @torch.inference_mode()
    def __call__(self, sequence: str, embedding: Embedding) -> QueryFeatures:
        index = torch.arange(len(sequence), device=self.device)
        states = embedding.states.to(self.device)
        out = self.residue(states, torch.zeros_like(index))
        trunk = self.pair(states[None], embedding.attention.to(self.device)[None], index[None])[0]
        return QueryFeatures(
            sequence=sequence,
            vector=out.vector.cpu().numpy(),
            opening=out.opening.cpu().numpy(),
            extend=self.residue.extend.item(),
            scan_shift=self.residue.scan_shift.item(),
            profile=out.profile.softmax(1).cpu().numpy(),
            secondary=out.secondary.softmax(1).cpu().numpy(),
            accessibility=out.accessibility.cpu().numpy(),
            torsions=out.torsions.softmax(1).view(-1, TORSION_BINS, TORSION_BINS).cpu().numpy(),
            pairs=stored_pairs(self.pair.logits, trunk),
            background=self.background,
        )


class QueryPredictor:
    """Features from a sequence. The weights are loaded by the first call, from any thread."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle, self.device = bundle, best_device(bundle.device)
        at_once = min(available_memory() / _ROOM_FOR_A_LONG_QUERY, 1000) if self.device.type == "cpu" else 1
        self._loading, self._long = threading.Lock(), threading.Semaphore(max(int(at_once), 1))
        self._networks: tuple[LanguageModel, QueryHeads] | None = None

    def __call__(
        self, sequence: str, alignment: Bytes | None = None, threads: int = 1, embedding: Embedding | None = None
    ) -> QueryFeatures:
        """With a multiple alignment, a few of its homologues have a say. `embedding` is the sequence's, if known."""
        homologues = [] if alignment is None else typical_homologues(alignment, _HOMOLOGUES)
        with explained_failures(self.device):
            own = self._predict(sequence, threads, embedding)
            return average(own, [self._predict(homologue, threads) for homologue in homologues])

    def embed(self, sequences: Sequence[str]) -> dict[str, Embedding]:
        """The language model's view of each sequence, from one batch."""
        with explained_failures(self.device), self._long:
            return dict(zip(sequences, self._loaded()[0].embed_batch(sequences), strict=True))

    def _loaded(self) -> tuple[LanguageModel, QueryHeads]:
        with self._loading:
            if self._networks is None:
                language_model = LanguageModel(self.bundle.name, self.bundle.device)
                self._networks = language_model, QueryHeads(self.bundle, 2 * language_model.width)
        return self._networks

    def _predict(self, sequence: str, threads: int, embedding: Embedding | None = None) -> QueryFeatures:
        language_model, heads = self._loaded()
        with self._long if len(sequence) > _LONG_QUERY else nullcontext():
            return heads(sequence, embedding or language_model.embed(sequence, threads))


@lru_cache(1)
def _loaded(bundle: Bundle, _: str) -> QueryPredictor:
    return QueryPredictor(bundle)


_CHOOSING = threading.Lock()


def predictor_for(bundle: Bundle) -> QueryPredictor:
    """The predictor of a bundle. The last one stays loaded for later calls, unless its weights have changed."""
    with _CHOOSING:
        return _loaded(replace(bundle, language_model=bundle.name), stamp(bundle.weights))
