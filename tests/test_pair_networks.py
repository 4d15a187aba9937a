"""Both passes of the pair networks, and what they learn from."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from discover_core import Alignment
from discover_core.features.query import PER_NAT
from discover_core.geometry import beta_carbons
from discover_core.kernels.pairs import DISTANCE_EDGES
from discover_core.networks.bundle import Bundle
from discover_core.networks.pair_maps import BINS, PAIR_OUTPUTS, SYMMETRIC, pair_bins, stored_pairs
from discover_core.networks.predict import QueryPredictor
from discover_core.networks.second_pass import refined
from discover_core.records.stages import BuildTemplate
from discover_core.training.crops import GROWING, Cropper, Sample, whole
from discover_core.training.dataset import Protein


@pytest.mark.parametrize("length", [1, 7, 16, 37])
def test_stored_pairs_are_the_log_probabilities(length):
    logits = 4 * torch.randn(length, length, BINS, generator=torch.Generator().manual_seed(length))
    parts = (logits + 2 * logits.transpose(0, 1)).split(PAIR_OUTPUTS, 2)
    expected = (-PER_NAT * torch.cat([part.log_softmax(2) for part in parts], 2)).clamp(max=255)
    assert np.abs(stored_pairs(lambda forth, back: forth + 2 * back, logits) - expected.numpy()).max() < 0.51


def test_pair_bins_skip_missing_residues_and_far_angles(chains):
    backbone = chains[0].backbone.copy()
    backbone[5:9] = np.nan
    beta, bins = beta_carbons(backbone), pair_bins(backbone)
    distances = np.linalg.norm(beta - beta[:, None], axis=2)
    np.fill_diagonal(distances, np.nan)
    expected = np.where(np.isnan(distances), BINS, np.searchsorted(DISTANCE_EDGES, distances, side="right"))
    np.testing.assert_array_equal(bins[..., 0], expected)
    np.testing.assert_array_equal((bins[..., 1:] < BINS).all(axis=2), distances < 14)


def test_crops_grow_and_keep_the_chains_order(chains):
    cropper, sizes = Cropper([Protein(one, 0, one.sequence, Path()) for one in chains], GROWING), {}
    for done in (0, 1):
        drawn = [cropper(np.random.default_rng(seed), done) for seed in range(30)]
        sizes[done] = np.mean([crops.residues.shape[1] for crops in drawn])
        for protein, residues in (crop for crops in drawn for crop in crops):
            assert (np.diff(residues) > 0).all()
            assert 0 <= residues[0] < residues[-1] < len(protein)
    assert sizes[1] > 1.2 * sizes[0]


def cross_entropy(features, chain):
    bins = pair_bins(chain.backbone)[..., :1]
    return np.take_along_axis(features.pairs, bins.clip(max=BINS - 1), 2)[bins < BINS].mean() / PER_NAT


@pytest.fixture(scope="module")
def predicted(chains):
    predict = QueryPredictor(Bundle())
    return [(chain, predict(chain.sequence)) for chain in chains[:6]]


def test_the_sampled_loss_stands_for_all_pairs(predicted):
    for chain, features in predicted:
        (crops,) = whole([Protein(chain, 0, chain.sequence, Path())])
        sample = Sample(crops)
        logits = sample.rows(torch.from_numpy(features.pairs)[None]) / -PER_NAT
        assert sample.losses(logits)["distance"].item() == pytest.approx(cross_entropy(features, chain), abs=0.1)
        assert sample.divergence(logits, logits + 3).item() == pytest.approx(0, abs=1e-4)
        assert sample.divergence(0 * logits, logits).item() > 0.5


def test_distance_and_omega_are_symmetric(predicted):
    chain, first = predicted[0]
    for features in (first, refined(first, [template(chain, chain, 0.9)], Bundle())):
        both = features.pairs[..., :SYMMETRIC].astype(int)
        assert np.abs(both - both.transpose(1, 0, 2)).mean() < 0.01


def template(query, chain, reliability):
    count = min(len(query), len(chain))
    alignment = Alignment(query.sequence, chain.sequence, np.arange(count).repeat(2).reshape(-1, 2))
    return BuildTemplate(chain, alignment, np.full(count, reliability), reliability * count / len(query))


def test_the_second_pass_follows_a_good_template_and_resists_a_bad_one(predicted, chains):
    losses = []
    for (chain, first), stranger in zip(predicted, chains[6:], strict=False):
        remote = replace(chain, sequence=chain.sequence[::-1])
        good, bad = template(chain, remote, 0.85), template(chain, stranger, 0.3)
        second = [refined(first, own, Bundle()) for own in ([], [bad], [good], [bad, good])]
        losses.append([cross_entropy(one, chain) for one in (first, *second)])
    before, alone, with_bad, with_good, with_both = np.mean(losses, axis=0)
    assert max(alone, with_bad) < before + 0.08
    assert max(with_good, with_both) < before - 0.2
