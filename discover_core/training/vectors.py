"""Training the residue and template networks together, through the alignment itself."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from discover_core import geometry
from discover_core.alphabet import LARGEST_AREA, LETTERS, UNKNOWN, encode
from discover_core.arrays import Bytes, Floats, Ints
from discover_core.formats.labels import CLASS, FOLD
from discover_core.kernels.align import Gaps, best_alignment
from discover_core.kernels.posterior import posterior
from discover_core.networks.hardware import best_device, to_device
from discover_core.networks.heads import (
    NEIGHBOURS,
    TORSION_BINS,
    ResidueNetwork,
    ResidueOutputs,
    TemplateNetwork,
    TemplateOutputs,
)
from discover_core.networks.template_graph import graph, states_of
from discover_core.training.alignments import Relatives
from discover_core.training.dataset import Domain, sampling_weights, state_statistics
from discover_core.training.fit import Losses, Run, Task, fit, mixed_precision

_GROUPS = 7
"""A step takes this many domains, each with one relative, and scores all against all."""
_CONTRASTED = 768
"""How many aligned residues in a step must pick their partner out of the whole batch."""


class _LogPartition(torch.autograd.Function):
    """The log of the summed weight of all alignments. Its gradients are the expected counts."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor, opening: Tensor, extend: Tensor, states: Bytes) -> Tensor:
        arrays = (scores.detach().numpy(), states, opening.detach().numpy())
        log_total, paired, gapped = posterior(*arrays, extend.item())
        by_extension = (posterior(*arrays, extend.item() + 1e-4)[0] - log_total) / 1e-4
        by_opening = -gapped @ np.eye(3, dtype=np.float32)[states]
        ctx.gradients = [torch.from_numpy(paired), torch.from_numpy(by_opening), by_extension]
        return torch.tensor(log_total, dtype=torch.float32)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return (*(upstream * gradient for gradient in ctx.gradients), None)


def alignment_loss(scores: Tensor, opening: Tensor, extend: Tensor, states: Bytes, pairs: Ints) -> Tensor:
    """The negative log-likelihood of the true pairs."""
    skipped = np.diff(pairs, axis=0).sum(axis=1) - 2
    i, j = pairs[:-1][skipped > 0].T
    gaps = opening[i, states[j].astype(int)].sum() + extend * int((skipped[skipped > 0] - 1).sum())
    log_total: Tensor = _LogPartition.apply(scores, opening, extend, states)
    return log_total - scores[pairs[:, 0], pairs[:, 1]].sum() + gaps


@dataclass(frozen=True)
class _Example:
    """What a domain gives in every step."""

    letters: Bytes
    states: Bytes
    torsions: Floats
    profile: Floats
    structure_profile: Floats
    accessibility: Floats


@cache
def _example(domain: Domain) -> _Example:
    letters = encode(domain.chain.sequence)
    profile, structure = (
        (domain.truth[key] + 1e-6) / (domain.truth[key] + 1e-6).sum(1, keepdims=True)
        for key in ("profile", "structure_profile")
    )
    area = np.minimum(domain.truth["area"] / LARGEST_AREA[letters], 1).astype(np.float32)
    return _Example(
        letters, states_of(domain.chain), geometry.torsions(domain.chain.backbone), profile, structure, area
    )


def _disguise(domain: Domain, random: np.random.Generator) -> tuple[Ints, tuple[Floats, Ints, Floats]]:
    """The domain as a template, shaken and with a homologue's sequence so that it cannot be learnt by heart."""
    example, chain = _example(domain), domain.chain
    drawn = (example.profile.cumsum(1) < random.random((len(chain), 1))).sum(1).clip(max=UNKNOWN - 1)
    letters = np.where(random.random(len(chain)) < random.choice([0, 0.3, 0.7, 1]), drawn, example.letters)
    shaken = chain.backbone + random.normal(0, random.choice([0, 0.15, 0.3]), (len(chain), 1, 3)).astype(np.float32)
    return letters, graph(letters, shaken, chain.positions, example.states, example.torsions, NEIGHBOURS)


class _Batch:
    """Domains laid end to end, so that each network runs once."""

    def __init__(self, domains: list[Domain], aligned: dict[tuple[int, int], Ints]) -> None:
        self.domains, self.aligned = domains, aligned
        self.lengths = [len(domain.chain) for domain in domains]
        self.starts = np.cumsum([0, *self.lengths])
        self.chains = torch.from_numpy(np.repeat(np.arange(len(domains)), self.lengths))
        self.related = torch.tensor([[a.label.shared(b.label) >= FOLD for b in domains] for a in domains])
        self.spans = [slice(a, b) for a, b in zip(self.starts[:-1], self.starts[1:], strict=True)]

    def truth(self, field: str) -> Tensor:
        return torch.from_numpy(np.concatenate([getattr(_example(domain), field) for domain in self.domains]))


class _Networks(nn.Module):
    def __init__(self, residue: ResidueNetwork, template: TemplateNetwork) -> None:
        super().__init__()
        self.residue, self.template = residue, template
        self.sharpness = nn.Parameter(torch.zeros(2))

    def run(self, batch: _Batch, random: np.random.Generator) -> tuple[ResidueOutputs, TemplateOutputs, Tensor]:
        """Both networks' outputs, and the templates' vectors with their letters. The losses take them on the CPU."""
        letters, graphs = zip(*(_disguise(domain, random) for domain in batch.domains), strict=True)
        nodes, nearest, edges = (torch.from_numpy(np.concatenate(part)) for part in zip(*graphs, strict=True))
        nearest += torch.from_numpy(batch.starts)[batch.chains, None]
        states = torch.cat([domain.states() for domain in batch.domains])
        states, chains, *graphed = (
            to_device(one, best_device()) for one in (states, batch.chains, nodes, nearest, edges)
        )
        with mixed_precision():
            queries = ResidueOutputs(*(one.cpu() for one in self.residue(states, chains)))
            templates = TemplateOutputs(*(one.cpu() for one in self.template(*graphed, chains)))
        one_hot = torch.eye(len(LETTERS))[np.concatenate(letters), :UNKNOWN]
        return queries, templates, torch.cat([templates.vector, one_hot], 1)


def _label_losses(batch: _Batch, queries: ResidueOutputs, templates: TemplateOutputs) -> Losses:
    profile, area = batch.truth("profile"), batch.truth("accessibility")
    torsions = torch.from_numpy(geometry.bumps(batch.truth("torsions").numpy(), TORSION_BINS, 60)).flatten(1)
    entropy, error = functional.cross_entropy, functional.l1_loss
    profiles = entropy(queries.profile, profile) + entropy(templates.profile, profile)
    return {
        "profiles": 0.3 * (profiles + entropy(templates.structure_profile, batch.truth("structure_profile"))),
        "secondary": 0.3 * entropy(queries.secondary, batch.truth("states").long()),
        "torsions": 0.3 * entropy(queries.torsions, torsions),
        "accessibility": error(queries.accessibility, area) + error(templates.accessibility, area),
    }


def _ranking_loss(networks: _Networks, batch: _Batch, queries: ResidueOutputs, columns: Tensor) -> Tensor:
    """Each domain's relatives should get a better stage 1 score than domains of other folds do."""
    size, shift = len(batch.domains), networks.residue.scan_shift.cpu()
    opening, extend = queries.opening.detach().numpy(), networks.residue.extend.item()
    with mixed_precision(), torch.no_grad():
        scores = (queries.vector @ columns.T).float().numpy()
    best, paths = torch.zeros(size, size), []
    for a, rows in enumerate(batch.spans):
        shifted, gaps = scores[rows] + shift.item(), Gaps(opening[rows], opening[rows], extend)
        for b, span in enumerate(batch.spans):
            best[a, b], pairs = best_alignment(shifted[:, span], _example(batch.domains[b]).states, gaps, local=True)
            paths.append(np.column_stack([pairs + (rows.start, span.start), np.full(len(pairs), a * size + b)]))
    i, j, cell = torch.from_numpy(np.concatenate(paths)).T
    along = (queries.vector.index_select(0, i) * columns.index_select(0, j)).sum(1) + shift
    best = best + torch.zeros(size * size).index_add(0, cell, along - along.detach()).view(size, size)
    logits = 4 * networks.sharpness[0].cpu().exp() * (best + 5).log()
    decoys = torch.logsumexp(logits.masked_fill(batch.related, -30), 1, keepdim=True)
    weights = batch.related * (1 - 0.8 * torch.eye(size))
    return ((functional.softplus(decoys - logits) * weights).sum(1) / weights.sum(1).clamp(min=1)).mean()


def _alignment_loss(networks: _Networks, batch: _Batch, queries: ResidueOutputs, columns: Tensor) -> Tensor:
    """The likelihood of TM-align's alignments, by aligned residue."""
    vectors, openings, templates = (x.split(batch.lengths) for x in (queries.vector, queries.opening, columns))
    total, count = torch.zeros(()), 100
    for (a, b), pairs in batch.aligned.items():
        states = _example(batch.domains[b]).states
        total = total + alignment_loss(
            vectors[a] @ templates[b].T, openings[a], networks.residue.extend.cpu(), states, pairs
        )
        count += len(pairs)
    return total / count


def _contrastive_loss(
    networks: _Networks, batch: _Batch, queries: ResidueOutputs, columns: Tensor, random: np.random.Generator
) -> Tensor:
    """A residue should find its partner among the rest of that chain and all chains of other folds."""
    own = np.repeat(np.arange(batch.starts[-1])[::3, None], 2, axis=1)
    known = np.concatenate([own, *(pairs + batch.starts[[a, b]] for (a, b), pairs in batch.aligned.items())])
    i, j = torch.from_numpy(random.permutation(known)[:_CONTRASTED]).T
    ambiguous = batch.related & ~torch.eye(len(batch.domains), dtype=torch.bool)
    with mixed_precision():
        logits = (queries.vector.index_select(0, i) * (3 * networks.sharpness[1].cpu().exp())) @ columns.T
    mask = (-100.0 * ambiguous[:, batch.chains]).to(logits.dtype).index_select(0, batch.chains[j])
    return functional.cross_entropy((logits + mask).float(), j)


def _draw(domains: list[Domain], relatives: Relatives, weights: Floats, random: np.random.Generator) -> _Batch:
    """Mostly from one class, whose folds are the hardest to tell apart."""
    classes = np.array([domain.label.sccs[:CLASS] for domain in domains])[:, 0]
    weights = weights * np.where(classes == random.choice(classes, p=weights), 8, 1)
    chosen = random.choice(len(domains), min(_GROUPS, len(domains)), replace=False, p=weights / weights.sum()).tolist()
    chosen = list(dict.fromkeys(chosen + [int(random.choice(list(relatives[a]))) for a in chosen if relatives[a]]))
    aligned = {(x, y): relatives[a][b] for x, a in enumerate(chosen) for y, b in enumerate(chosen) if b in relatives[a]}
    return _Batch([domains[k] for k in chosen], aligned)


def _losses(networks: _Networks, batch: _Batch, random: np.random.Generator) -> Losses:
    queries, templates, columns = networks.run(batch, random)
    return _label_losses(batch, queries, templates) | {
        "alignment": 2 * _alignment_loss(networks, batch, queries, columns),
        "contrast": 0.5 * _contrastive_loss(networks, batch, queries, columns, random),
        "ranking": 0.3 * _ranking_loss(networks, batch, queries, columns),
    }


Split = tuple[list[Domain], Relatives]
"""Domains and their alignments."""


def _fit(networks: _Networks, train: Split, valid: Split, run: Run, rate: float) -> None:
    weights, held_out = sampling_weights(train[0]), sampling_weights(valid[0])
    validation = [(_draw(*valid, held_out, np.random.default_rng(seed)), seed) for seed in range(min(run.steps, 10))]

    def draw(random: np.random.Generator, _: float) -> tuple[_Batch, int]:
        return _draw(*train, weights, random), int(random.integers(2**32))

    def losses(drawn: tuple[_Batch, int]) -> Losses:
        return _losses(networks, drawn[0], np.random.default_rng(drawn[1]))

    fit(networks.to(best_device()), Task(draw, losses, validation), run, rate=rate, decay=0.1)


def train_vectors(
    train: Split, valid: Split, run: Run, template: TemplateNetwork | None = None
) -> tuple[ResidueNetwork, TemplateNetwork]:
    """Train both networks, or only the residue network against a frozen `template`. `valid` gives the curve."""
    torch.manual_seed(0)
    centre, spread = state_statistics([domain.protein for domain in train[0]])
    networks = _Networks(ResidueNetwork(len(centre)), template or TemplateNetwork())
    networks.residue.input.centre[:], networks.residue.input.spread[:] = centre, spread
    _fit(networks, train, valid, run, 3e-3)
    return networks.residue, networks.template


def widen(residue: ResidueNetwork, template: TemplateNetwork, more: Split, valid: Split, run: Run) -> None:
    """Go on training with `more` domains, and keep the mean of the weights before and after (Wortsman et al. 2022).

    On the validation folds the mean finds as many relatives as the later weights, and aligns as well as the earlier.
    """
    networks = _Networks(residue, template).to(best_device())
    before = [value.detach().clone() for value in networks.parameters()]
    _fit(networks, more, valid, run, 1.5e-3)
    for value, earlier in zip(networks.parameters(), before, strict=True):
        value.detach().lerp_(earlier, 0.5)
