import shutil
from dataclasses import replace

import numpy as np
import pytest
import synthetic
from safetensors.numpy import save_file
from test_networks import UBIQUITIN

from discover_core import Alignment, Options
from discover_core.evaluation.score import tm_score
from discover_core.features.query import DISTANCES, OMEGAS, PHIS, THETAS, stored
from discover_core.geometry import beta_carbons
from discover_core.modelling import builder, potentials, sketch
from discover_core.modelling.confidence import LARGEST_ERROR, as_model
from discover_core.modelling.handedness import Surroundings
from discover_core.modelling.joining import join
from discover_core.modelling.restraints import Restraints, held_to
from discover_core.networks.bundle import SHIPPED_WEIGHTS, Bundle
from discover_core.networks.pair_maps import BINS, pair_bins
from discover_core.networks.predict import predictor_for

ACIDIC_TAIL = "GKNEEGAPQEGILEDMPVDPDNEAYEMPSEEGYQDYEPEA"
"""Alpha-synuclein's last forty residues."""


def built_on_itself(chain, tail=""):
    sequence, index = chain.sequence + tail, np.arange(len(chain))
    alignment = Alignment(sequence, chain.sequence, np.column_stack([index, index]))
    restraints = held_to(chain, alignment, predictor_for(Options().bundle)(sequence))
    return builder.build(restraints)


@pytest.fixture(scope="module")
def with_tail(chains):
    return built_on_itself(chains[0], ACIDIC_TAIL)


def test_a_known_domain_is_confident_and_its_disordered_tail_is_not(with_tail):
    model = with_tail
    assert model.confidence[5:-45].mean() > 85
    assert model.confidence[-30:].mean() < 50
    assert model.disorder[5:-45].mean() < 0.2 < 0.7 < model.disorder[-30:].mean()
    assert model.distance_error[5:-45, 5:-45].mean() < 1.5 < 5 < model.distance_error[5:-45, -15:].mean()


def test_confidence_falls_when_the_atoms_do_not_fit_the_prediction():
    restraints = Restraints(UBIQUITIN, (), predictor_for(Options().bundle)(UBIQUITIN))
    model, noise = builder.build(restraints), np.random.default_rng(0).normal(0, 3, (len(UBIQUITIN), 1, 3))
    assert as_model(restraints, model.atoms + noise).confidence.mean() < model.confidence.mean() - 10


def test_a_model_held_to_a_stranger_is_not_confident(chains):
    sequence, index = chains[0].sequence[:70], np.arange(70)
    alignment = Alignment(sequence, chains[5].sequence, np.column_stack([index, index]))
    model = builder.build(held_to(chains[5], alignment, predictor_for(Options().bundle)(sequence)))
    assert model.confidence.mean() < 60


def test_distances_between_windows_are_unknown(with_tail):
    model, size = with_tail, len(with_tail.sequence)

    def part(span):
        own = {name: getattr(model, name)[span] for name in ("sequence", "atoms", "confidence", "disorder")}
        return replace(model, **own, untemplated=np.zeros(0, int), distance_error=model.distance_error[span, span])

    whole = join(model.sequence, [part(slice(70)), part(slice(30, size))], [0, 30], 0, Bundle())
    np.testing.assert_allclose(whole.disorder, model.disorder)
    assert (whole.distance_error[:30, 70:] == LARGEST_ERROR).all()
    assert (whole.distance_error[70:, 70:] == model.distance_error[70:, 70:]).all()


def exact_prediction(chain):
    bins = pair_bins(chain.backbone)
    bins = np.where(bins < BINS, bins, [one.start for one in (DISTANCES, OMEGAS, THETAS, PHIS)])
    exact = stored(np.eye(PHIS.stop)[bins].sum(axis=2))
    return replace(synthetic.query(np.random.default_rng(0), len(chain)), pairs=exact)


@pytest.mark.parametrize("landmarks", [30, 200])
def test_the_sketch_of_exact_predictions_is_the_structure(chains, landmarks, monkeypatch):
    monkeypatch.setattr(sketch, "_LANDMARKS", landmarks)
    for chain in chains[:4]:
        assert tm_score(sketch.sketch(exact_prediction(chain)), chain.trace, len(chain)) > 0.9


def test_orientations_undo_a_mirror_image(chains):
    surroundings, beta = Surroundings(exact_prediction(chains[0])), beta_carbons(chains[0].backbone).astype(float)
    assert surroundings.strain(-beta) > 10 * surroundings.strain(beta)
    assert tm_score(-beta, beta, len(beta)) < 0.5 < 0.8 < tm_score(surroundings.righted(-beta), beta, len(beta))


def test_retrained_ramachandran_tables_are_used(tmp_path):
    folder, tables = shutil.copytree(SHIPPED_WEIGHTS, tmp_path / "w"), np.full((22, 36, 36), -20, np.float16)
    tables[:, 23, 22] = 0
    save_file({"log_frequency": tables}, folder / "ramachandran.safetensors")
    preferred = potentials.backbone_preferences(Restraints("AAA", (), None, Bundle(weights=folder))).torsions
    np.testing.assert_allclose(np.degrees(preferred), [[55, 45]] * 3, atol=0.01)
