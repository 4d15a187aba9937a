"""Distilling metapredict (Emenecker et al. 2021; Lotthammer et al. 2024), since known structures show no disorder."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from discover_core.alphabet import encode
from discover_core.arrays import Floats, Ints
from discover_core.errors import DiscoverError
from discover_core.networks.disorder import DisorderNetwork
from discover_core.networks.hardware import best_device, to_device
from discover_core.training.fit import Losses, Run, Task, fit, mixed_precision

_PER_STEP, _EPOCHS, _LONGEST_PIECE = 16, 2, 200

_Batch = tuple[Ints, Ints, Floats]


def teacher_scores(sequences: Sequence[str]) -> list[Floats]:
    """Each residue's disorder by metapredict V3, from 0 to 1. Over 0.5 is disordered."""
    try:
        import metapredict
    except ImportError as error:
        raise DiscoverError("training needs metapredict: pip install metapredict") from error
    known = [sequence.replace("X", "G") for sequence in sequences]
    scored = metapredict.predict_disorder(known, version="V3", device="cpu", show_progress_bar=False)
    return [np.asarray(scores, np.float32) for _, scores in scored]


def _chimera(natural: Sequence[str], folded: Sequence[str], random: np.random.Generator) -> str:
    """One or two pieces of real proteins, some of them shuffled, so that the few at hand are not learnt by heart."""
    pieces = []
    for _ in range(random.integers(1, 3)):
        pool = folded if random.random() < 0.35 else natural
        whole, size = pool[int(random.integers(len(pool)))], int(random.integers(30, _LONGEST_PIECE))
        first = int(random.integers(-size // 2, max(len(whole) - size // 2, 1)))
        piece = whole[max(first, 0) : first + size]
        pieces.append("".join(random.permutation(list(piece))) if random.random() < 0.2 else piece)
    return "".join(pieces)


def train_disorder(natural: Sequence[str], folded: Sequence[str], run: Run) -> DisorderNetwork:
    """Learn the teacher's scores, on pieces of full-length proteins and of chains with known structures.

    Every tenth of the `natural` proteins is held out whole, for validation.
    """
    torch.manual_seed(0)
    random, network, device = np.random.default_rng(0), DisorderNetwork(), best_device()
    held_out, seen = list(natural[::10]), [one for at, one in enumerate(natural) if at % 10]
    sequences = held_out + [_chimera(seen, folded, random) for _ in range(1 + run.steps * _PER_STEP // _EPOCHS)]
    scores = teacher_scores(sequences)

    def batch(chosen: Sequence[int]) -> _Batch:
        chains = np.repeat(np.arange(len(chosen)), [len(sequences[at]) for at in chosen])
        letters = encode("".join(sequences[at] for at in chosen)).astype(np.int64)
        return letters, chains, np.concatenate([scores[at] for at in chosen])

    def losses(drawn: _Batch) -> Losses:
        letters, chains, truth = (to_device(one, device) for one in drawn)
        with mixed_precision():
            logits = network(letters, chains)
        return {
            "disorder": functional.binary_cross_entropy_with_logits(logits, truth),
            "disagreement": ((logits > 0) != (truth > 0.5)).float().mean(),
        }

    def draw(random: np.random.Generator, _: float) -> _Batch:
        return batch(random.integers(len(held_out), len(sequences), _PER_STEP).tolist())

    fit(network.to(device), Task(draw, losses, [batch(range(len(held_out)))]), run, rate=1e-2, decay=0.02)
    return network
