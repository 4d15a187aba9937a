import errno
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.special import erf, softmax

from discover_core.kernels import products, transformer
from discover_core.networks import integer_model
from discover_core.networks.bundle import HUB_NAMES, locate
from discover_core.networks.checkpoint import Checkpoint
from discover_core.networks.language_model import LanguageModel

UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"
on_x86 = pytest.mark.skipif(not products.AVAILABLE, reason="the integer model needs AVX2")


def test_language_model_equals_transformers():
    from transformers import AutoTokenizer, EsmModel

    name, sequence = HUB_NAMES["35M"], UBIQUITIN + "X"
    reference = EsmModel.from_pretrained(name, attn_implementation="eager", add_pooling_layer=False).eval()
    with torch.no_grad():
        expected = reference(
            **AutoTokenizer.from_pretrained(name)(sequence, return_tensors="pt"), output_attentions=True
        )
    exact = LanguageModel(str(locate(name, "config.json").parent), exact=True)
    found, quick = exact.embed(sequence), LanguageModel("35M").embed(sequence)
    torch.testing.assert_close(
        found.states[:, 480:].float().cpu(), expected.last_hidden_state[0, 1:-1], atol=0.01, rtol=0.01
    )
    maps = torch.cat(expected.attentions, 1)[0, np.flatnonzero(exact.model.slots >= 0), 1:-1, 1:-1].permute(1, 2, 0)
    assert (found.attention.cpu() - 255 * maps**0.25).abs().max() < 1
    assert torch.cosine_similarity(quick.states.float(), found.states.float()).min() > 0.95


def test_a_batch_equals_its_sequences_one_by_one():
    model, sequences = LanguageModel("35M", exact=True), [UBIQUITIN[:30], "M", UBIQUITIN[::-1]]
    for together, alone in zip(model.embed_batch(sequences), map(model.embed, sequences), strict=True):
        torch.testing.assert_close(together.states, alone.states, atol=0.01, rtol=0.01)
        assert (together.attention.int() - alone.attention.int()).abs().max() <= 1


@on_x86
def test_threads_change_no_embedding():
    model = LanguageModel("35M", "cpu")
    for sequence in ("M", UBIQUITIN * 4):
        one, three = model.embed(sequence), model.embed(sequence, 3)
        assert torch.equal(one.states, three.states)
        assert torch.equal(one.attention, three.attention)


@on_x86
def test_kernel_of_products_equals_float_ones():
    random = np.random.default_rng(0)
    weight, bias, x = (random.normal(size=shape).astype(np.float32) for shape in ((64, 96), 64, (24, 96)))
    weight[40] = np.sign(weight[40])
    x[0], x[1], x[2] = 0, 1e4 * x[1], weight[40]  # The last makes the largest sums that there can be.
    rows, steps, out = np.empty(x.shape, np.uint8), np.empty(24, np.float32), np.full((24, 64), np.nan, np.float32)
    transformer.to_bytes(x, 127, transformer.ZERO, rows, steps)
    weight_steps = abs(weight).max(1, keepdims=True) / products.LARGEST_WEIGHT
    weight = np.rint(weight / weight_steps) * weight_steps  # So that rounding it loses nothing.
    assert (abs((rows - 128.0) * steps[:, None] - x) <= 0.501 * steps[:, None]).all()
    expected = (rows - 128.0) * steps[:, None] @ weight.T + bias
    for times in (1, 2):
        products.multiply(rows, steps, *integer_model.rounded_matrix(weight, bias), out, times == 2)
        assert (abs(out / times - expected) <= 1e-5 * abs(expected).max(1, keepdims=True)).all()


def test_kernels_of_gelu_and_normalisation_equal_their_formulas():
    random = np.random.default_rng(0)
    x, norm = (random.normal(1, 3, shape).astype(np.float32) for shape in ((5, 100), (2, 100)))
    x[0, :2], x[1] = (1e6, -1e6), -abs(x[1])
    rows, steps = np.empty(x.shape, np.uint8), np.empty((5, 1), np.float32)

    def check(expected):
        np.testing.assert_allclose(steps, abs(expected).max(1, keepdims=True) / 127, rtol=1e-3)
        assert (abs((rows - 128.0) * steps - expected) <= 0.51 * steps).all()

    transformer.gelu_bytes(x, rows, steps[:, 0])
    check(x * (1 + erf(x / 2**0.5)) / 2)
    transformer.normalised_bytes(x, norm, rows, steps[:, 0])
    check((x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True) * norm[0] + norm[1])


@on_x86
@pytest.mark.parametrize(("tokens", "width"), [(3, 16), (77, 24), (1002, 64)])
def test_kernel_of_attention_equals_its_formula(tokens, width):
    random = np.random.default_rng(0)
    parts = random.normal(size=(tokens, 3, 3, width)).astype(np.float32)
    parts[:, 0, 0], parts[:, 2, 0] = 0, 1  # Even weights on equal values make the largest sums that there can be.
    parts[:, 0, 2] *= 5
    angles = np.exp(1j * random.uniform(0, 6, (tokens, width // 2)))
    turned = (parts[..., : width // 2] + 1j * parts[..., width // 2 :]) * angles[:, None, None]
    weights = softmax((turned[:, 0].swapaxes(0, 1) @ turned[:, 1].transpose(1, 2, 0).conj()).real / width**0.5, axis=2)
    maps, out = np.zeros((2, tokens - 2, tokens - 2), np.uint8), np.zeros((tokens, 3, width), np.float32)
    turns = np.stack([angles.real, angles.imag], 1).astype(np.float32)
    transformer.attend(parts, turns, 0, 3, np.array([-1, 0, 1]), maps, out)
    np.testing.assert_allclose(out, (weights @ parts[:, 2].swapaxes(0, 1)).swapaxes(0, 1), atol=0.01)
    assert abs(maps - 255 * weights[1:, 1:-1, 1:-1] ** 0.25).max() < 0.7


@pytest.mark.skipif(not products.AVAILABLE or products.LARGEST_WEIGHT < 127, reason="this processor has no more")
def test_avx2_alone_passes_the_same_tests():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "kernel_of"]
    done = subprocess.run(
        command,
        env=os.environ | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""},
        capture_output=True,
        text=True,
    )
    assert "4 passed" in done.stdout, done.stdout


@on_x86
def test_rounded_weights_are_kept_mended_and_not_needed(tmp_path, monkeypatch, caplog):
    def states():
        return integer_model.IntegerModel(Checkpoint("35M"))(UBIQUITIN)[0].tobytes()

    def full_disk(file, _):
        file.write(b"part")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setenv("DISCOVER_CACHE", str(tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr(np, "save", full_disk)
        expected = states()
    assert "No space left" in caplog.text
    assert not list(tmp_path.rglob("*.npy"))
    assert states() == expected
    (file,) = tmp_path.rglob("*.npy")
    size = file.stat().st_size
    os.truncate(file, size // 2)
    assert (states(), file.stat().st_size) == (expected, size)
    with monkeypatch.context() as patch:
        patch.delattr(integer_model, "_rounded_weights")
        assert states() == expected
    monkeypatch.setenv("DISCOVER_CACHE", str(file))  # No folder can be made there.
    assert states() == expected
