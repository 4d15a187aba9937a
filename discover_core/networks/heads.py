"""The two networks that give stage 1 its vectors: one reads a template's backbone, and one a query's embedding.

Every weight matrix is two-dimensional, convolutions' too, which is what the optimiser wants.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from discover_core.kernels.pairs import EDGE_FEATURES
from discover_core.kernels.scan import VECTOR_SIZE
from discover_core.networks.trunk import norm, zeroed

NEIGHBOURS = 16
NODE_FEATURES = 41
TORSION_BINS = 24


class ChainBlock(nn.Module):
    """Mixes each residue with the two that lie `step` away along the chain."""

    def __init__(self, width: int, hidden: int, step: int, dropout: float) -> None:
        super().__init__()
        self.step, self.dropout = step, nn.Dropout(dropout)
        self.expand, self.contract = nn.Linear(3 * width, hidden), zeroed(nn.Linear(hidden, width))

    def forward(self, x: Tensor, chains: Tensor) -> Tensor:
        """`chains` numbers each residue's chain, where several lie end to end."""
        y, step = norm(x), self.step
        joined = (chains[step:] == chains[:-step])[:, None]
        edge = min(step, len(x))
        before, after = (
            functional.pad(y[:-step] * joined, (0, 0, edge, 0)),
            functional.pad(y[step:] * joined, (0, 0, 0, edge)),
        )
        window = torch.cat([before, y, after], 1)
        return x + self.contract(self.dropout(functional.gelu(self.expand(window))))


class _MessageBlock(nn.Module):
    """Mixes each residue with its neighbours in space."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.ends, self.edge = nn.Linear(width, 2 * hidden), nn.Linear(64, hidden, bias=False)
        self.merge = zeroed(nn.Linear(hidden, width))

    def forward(self, x: Tensor, ends: Tensor, edges: Tensor) -> Tensor:
        """`ends` holds, for each edge, twice its residue's index and one more than twice its neighbour's."""
        # torch sums bfloat16 rows three times as fast in bags as with `add` or `sum`.
        halves = self.ends(norm(x)).view(2 * len(x), -1)
        messages = torch.addmm(functional.embedding_bag(ends, halves, mode="sum"), edges, self.edge.weight.T)
        bags = torch.arange(len(ends), device=x.device).view(len(x), -1)
        sums = functional.embedding_bag(bags, messages.relu_(), mode="sum")
        return x + self.merge(sums * (4 / NEIGHBOURS))


class TemplateOutputs(NamedTuple):
    """By residue. Profiles are logits, and the vector has length one."""

    vector: Tensor
    profile: Tensor
    structure_profile: Tensor
    accessibility: Tensor


class TemplateNetwork(nn.Module):
    """Message passing over a backbone's neighbour graph."""

    def __init__(self, width: int = 128, rounds: int = 4) -> None:
        super().__init__()
        self.input, self.edges = nn.Linear(NODE_FEATURES, width), nn.Linear(EDGE_FEATURES, 64)
        self.messages = nn.ModuleList(_MessageBlock(width, 96) for _ in range(rounds))
        self.blocks = nn.ModuleList(ChainBlock(width, 192, 1 + k % 2, 0.1) for k in range(rounds))
        self.output = nn.Linear(width, VECTOR_SIZE + 41)

    def forward(self, nodes: Tensor, nearest: Tensor, edges: Tensor, chains: Tensor) -> TemplateOutputs:
        x, edges = self.input(nodes), self.edges(edges.flatten(0, 1)).relu_()
        own = torch.arange(len(x) * NEIGHBOURS, device=x.device) // NEIGHBOURS
        ends = torch.stack([2 * own, 2 * nearest.flatten() + 1], 1)
        for message, block in zip(self.messages, self.blocks, strict=True):
            x = block(message(x, ends, edges), chains)
        vector, profile, structure, area = self.output(norm(x)).float().split([VECTOR_SIZE, 20, 20, 1], 1)
        return TemplateOutputs(functional.normalize(vector, dim=1), profile, structure, area[:, 0].sigmoid())


class StateInput(nn.Module):
    """Standardises the language model's states, a few of which dwarf the rest, and projects them."""

    def __init__(self, states: int, width: int, dropout: float) -> None:
        super().__init__()
        self.centre, self.spread = nn.Buffer(torch.zeros(states)), nn.Buffer(torch.ones(states))
        self.project, self.dropout = nn.Linear(states, width), dropout

    def forward(self, states: Tensor) -> Tensor:
        scale = functional.dropout(1 / self.spread, self.dropout, self.training)
        return self.project(states.to(scale.dtype).sub_(self.centre).mul_(scale))


class ResidueOutputs(NamedTuple):
    """By residue. Profile, secondary structure and the (phi, psi) grid are logits."""

    vector: Tensor
    """Its product with a template's vector and one-hot letter is the log-odds of aligning the two."""
    opening: Tensor
    """The cost of a gap after this residue, by the template's secondary structure."""
    profile: Tensor
    secondary: Tensor
    torsions: Tensor
    accessibility: Tensor


class ResidueNetwork(nn.Module):
    """What each query residue is like."""

    def __init__(self, states: int, width: int = 256) -> None:
        super().__init__()
        self.input = StateInput(states, width, 0.25)
        self.blocks = nn.ModuleList(ChainBlock(width, width, step, 0.2) for step in (1, 2, 4))
        self.sizes = [VECTOR_SIZE, 20, 3, 20, 3, TORSION_BINS**2, 1]
        self.output = nn.Linear(width, sum(self.sizes))
        self.extend = nn.Parameter(torch.tensor(0.6))
        """The cost of each further residue in a gap."""
        self.scan_shift = nn.Parameter(torch.tensor(0.0))
        """Added to every pair's score when templates are ranked by their best alignment alone."""

    def forward(self, states: Tensor, chains: Tensor) -> ResidueOutputs:
        x = self.input(states)
        for block in self.blocks:
            x = block(x, chains)
        outputs = self.output(norm(x)).float()
        vector, letters, opening, profile, secondary, torsions, area = outputs.split(self.sizes, 1)
        vector = torch.cat([vector, 0.2 * letters - 0.5], 1)
        return ResidueOutputs(
            vector, functional.softplus(opening + 4), profile, secondary, torsions, area[:, 0].sigmoid()
        )
