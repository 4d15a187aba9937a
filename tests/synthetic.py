"""Seeded made-up queries and templates for the property tests."""

import numpy as np

from discover_core.alphabet import AMINO_ACIDS
from discover_core.features.query import PER_NAT, QueryFeatures
from discover_core.features.template import TemplateFeatures
from discover_core.kernels.pairs import ANGLE_BINS, DISTANCE_BINS
from discover_core.records import Chain


def sequence(random, length):
    return "".join(random.choice(list(AMINO_ACIDS), length))


def chain(random, length, spread=6.0):
    """A cloud of residues with many contacts. It has one break, and is otherwise a walk of 3.8 Å steps."""
    trace = [np.zeros(3)]
    for at in range(1, length):
        step = random.normal(size=3) - trace[-1] / spread
        trace.append(trace[-1] + (6.0 if at == length // 2 else 3.8) * step / np.linalg.norm(step))
    backbone = np.array(trace)[:, None] + random.normal(size=(length, 4, 3)) * np.array([0.8, 0, 0.8, 1.3])[:, None]
    numbers = np.arange(length, dtype=np.int32) + 3 * (np.arange(length) >= length // 2)
    chi = np.full((length, 4), np.nan, np.float32)
    return Chain("made_up", "A", sequence(random, length), backbone.astype(np.float32), numbers, " " * length, chi)


def template(random, length):
    vector = random.normal(size=(length, 64)) / 8
    profiles = random.dirichlet(np.ones(20), (2, length))
    states = random.integers(0, 3, length).astype(np.uint8)
    return TemplateFeatures.pack(
        vector, *profiles, states, random.random(length), random.uniform(-np.pi, np.pi, (length, 2))
    )


def query(random, length, contacts=0.4):
    weights = [random.gamma(0.4, size=(length, length, bins)) + 1e-3 for bins in (DISTANCE_BINS, *ANGLE_BINS)]
    weights[0][:, :, :9] *= np.where(random.random((length, length, 1)) < contacts / 2, 5, 0.02)
    weights[:2] = [w + w.transpose(1, 0, 2) for w in weights[:2]]
    pairs = np.dstack([-np.log(w / w.sum(2, keepdims=True)) * PER_NAT for w in weights])
    return QueryFeatures(
        sequence=sequence(random, length),
        vector=random.normal(size=(length, 84)).astype(np.float32),
        opening=random.uniform(1, 4, (length, 3)).astype(np.float32),
        extend=0.3,
        scan_shift=-0.1,
        profile=random.dirichlet(np.ones(20), length).astype(np.float32),
        secondary=random.dirichlet(np.ones(3), length),
        accessibility=random.random(length),
        torsions=random.dirichlet(np.full(576, 0.05), length).reshape(length, 24, 24),
        pairs=np.rint(pairs).clip(0, 255).astype(np.uint8),
        background=np.log(
            np.hstack([random.dirichlet(np.full(n, 9.0), 257) for n in (DISTANCE_BINS, *ANGLE_BINS)]), dtype="f4"
        ),
    )
