import json
import shutil
from dataclasses import fields, replace

import numpy as np
import pytest
import synthetic
import torch
from scipy.spatial.transform import Rotation

from discover_core import DiscoverError
from discover_core.features.query import QueryFeatures
from discover_core.geometry import beta_carbons
from discover_core.networks import weights
from discover_core.networks.bundle import SHIPPED_WEIGHTS, Bundle, locate
from discover_core.networks.first_pass import PairNetwork
from discover_core.networks.heads import ResidueNetwork
from discover_core.networks.predict import QueryPredictor, TemplateEncoder
from discover_core.networks.template_graph import states_of
from discover_core.training.recipe import meanings
from discover_core.training.vectors import alignment_loss

UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"


def test_a_folder_is_recognised_by_its_width(tmp_path):
    assert Bundle(str(locate("35M", "config.json").parent)).size == "35M"
    with pytest.raises(DiscoverError, match=r"config\.json"):
        Bundle(str(tmp_path)).size  # noqa: B018


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    folder = shutil.copytree(SHIPPED_WEIGHTS, tmp_path_factory.mktemp("untrained") / "weights")
    torch.manual_seed(0)
    for name, network in (("residue", ResidueNetwork(960)), ("pair", PairNetwork(960))):
        weights.save(network, Bundle(weights=folder).file(name))
    return Bundle(weights=folder)


def test_only_trained_predictions_resemble_the_structures(chains, untrained):
    def accuracies(bundle):
        predict, states, precision = QueryPredictor(bundle), [], []
        for chain in chains[:12]:
            features, beta = predict(chain.sequence), beta_carbons(chain.backbone)
            states.append((features.secondary.argmax(axis=1) == states_of(chain)).mean())
            i, k = np.triu_indices(len(chain), 12)
            best = np.argsort(-features.within(8)[i, k])[: len(chain) // 2]
            precision.append((np.linalg.norm(beta[i[best]] - beta[k[best]], axis=1) < 8).mean())
        return np.array([np.mean(states), np.mean(precision)])

    assert (accuracies(Bundle()) > (0.65, 0.2)).all()
    assert (accuracies(untrained) < (0.5, 0.12)).all()


def test_the_manifest_ties_the_weights_to_the_code(tmp_path):
    assert json.loads((SHIPPED_WEIGHTS / "manifest.json").read_text()) == {"format": 3} | meanings()
    (tmp_path / "manifest.json").write_text('{"format": 2}')
    with pytest.raises(DiscoverError, match="have format 2"):
        Bundle(weights=tmp_path).file("template")


def test_template_features_ignore_the_frame(chains):
    encoder, chain = TemplateEncoder(Bundle()), chains[0]
    moved = (chain.backbone @ Rotation.from_euler("xyz", [1, 2, 3]).as_matrix() + 50).astype("f4")
    vectors = [
        encoder(replace(chain, backbone=backbone)).vectors.astype(int) for backbone in (chain.backbone, moved, -moved)
    ]
    assert np.abs(vectors[0] - vectors[1]).mean() < 0.5
    assert np.abs(vectors[0] - vectors[2]).mean() > 5


def test_features_come_back_whole(tmp_path):
    features = synthetic.query(np.random.default_rng(0), 9)
    features.save(tmp_path / "f.npz")
    stored = QueryFeatures.load(tmp_path / "f.npz")
    assert set(np.load(tmp_path / "f.npz")) == {
        *("format", "sequence", "vector", "opening", "extend", "scan_shift", "profile", "secondary"),
        *("accessibility", "torsions", "pairs", "background"),
    }
    for field in fields(features):
        np.testing.assert_array_equal(getattr(stored, field.name), getattr(features, field.name))


@pytest.mark.filterwarnings("ignore:Input #")
def test_alignment_loss_gradients_equal_finite_differences():
    torch.manual_seed(0)
    inputs = [
        torch.randn(6, 7).requires_grad_(),
        (torch.rand(6, 3) + 1).requires_grad_(),
        torch.tensor(0.5, requires_grad=True),
    ]
    truth = np.array([0, 1, 2, 0, 1, 2, 0], np.uint8), np.array([[0, 1], [1, 2], [4, 4], [5, 6]])
    assert torch.autograd.gradcheck(lambda *x: alignment_loss(*x, *truth), inputs, eps=1e-2, atol=5e-3)
