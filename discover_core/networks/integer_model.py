"""ESM-2 in 8-bit integers, for x86 processors. Once its rounded weights are in the user's cache, it needs no torch."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from discover_core.arrays import Array, Bytes, Floats, Ints
from discover_core.formats.files import staged, stamp
from discover_core.kernels.products import COLUMNS, LARGEST_WEIGHT, ROWS, multiply, to_panels
from discover_core.kernels.transformer import ZERO, attend, gelu_bytes, normalised_bytes, to_bytes
from discover_core.library.cache import cache_folder, locked
from discover_core.networks.checkpoint import ATTENTION_HEADS, NORMS, PRODUCTS, Checkpoint

log = logging.getLogger(__name__)

_FORMAT = 1
"""Part of the cached file's name. Raise it when `_rounded_weights` changes."""
_MOST_TILES = 288 // ROWS
"""The rows that go through a layer's products together. More would not stay in the cache."""


def rounded_matrix(weight: Floats, bias: Floats) -> tuple[Ints, Floats]:
    """A linear layer's (outputs, inputs) weights, as the `panels` and `columns` that `multiply` takes."""
    values, steps = np.empty(weight.shape, np.int8), np.empty(len(weight), np.float32)
    to_bytes(weight, LARGEST_WEIGHT, 0, values.view(np.uint8), steps)
    return to_panels(values), np.stack([-ZERO * values.sum(1, np.int32), steps, bias], dtype=np.float32)


def _rounded_weights(checkpoint: Checkpoint) -> Array:
    """All the weights as one record. The large arrays come first, so that they start at whole cache lines."""

    def record_of(arrays: dict[str, Array]) -> list[tuple[object, ...]]:
        return [(name, array.dtype, array.shape) for name, array in arrays.items()]

    def of_layer(n: int) -> dict[str, Array]:
        read = checkpoint.layer(n)
        arrays: dict[str, Array] = {name: np.stack(read[name][0]) for name in NORMS}
        for name in PRODUCTS:
            joined = map(np.concatenate, zip(*read[name], strict=True))
            arrays[name], arrays[f"{name}_columns"] = rounded_matrix(*joined)
        return arrays

    ends = dict(zip(("words", "last_norm", "slots"), checkpoint.ends(), strict=True))
    weights = np.empty((), [("layers", record_of(of_layer(0)), (checkpoint.depth,)), *record_of(ends)])
    for n in range(checkpoint.depth):
        for name, array in of_layer(n).items():
            weights["layers"][name][n] = array
    for name, array in ends.items():
        weights[name] = array
    return weights


def _mapped(path: Path) -> Array | None:
    try:
        return np.asarray(np.load(path, mmap_mode="r"))
    except (OSError, ValueError, EOFError):  # Not there, or cut short.
        return None


def _shared_weights(checkpoint: Checkpoint) -> Array:
    """The rounded weights, mapped from the cache so that all processes share them. The first to ask writes them."""
    name = f"{stamp(checkpoint.file.resolve())}-{_FORMAT}-{COLUMNS}-{LARGEST_WEIGHT}.npy"
    path, weights = cache_folder() / "language_models" / name, None
    if (found := _mapped(path)) is not None:
        return found
    try:
        with locked(path.parent):
            if _mapped(path) is None:
                weights = _rounded_weights(checkpoint)
                for draft in path.parent.glob(".*.npy"):  # Of a run that was killed.
                    draft.unlink()
                with staged(path) as draft, draft.open("wb") as file:
                    np.save(file, weights)
                    file.flush()
                    os.fsync(file.fileno())
        return np.asarray(np.load(path, mmap_mode="r"))
    except OSError as error:
        weights = _rounded_weights(checkpoint) if weights is None else weights
        log.warning(
            "Cannot keep the language model's rounded weights in %s (%s), so each process makes its own %d MB. "
            "Set DISCOVER_CACHE to a folder with room.",
            *(path.parent, error.strerror or error, weights.nbytes // 10**6),
        )
        weights.flags.writeable = False  # As mapped ones are, or numba would compile each kernel once more.
        return weights


def _normalised(x: Floats) -> Floats:
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)


def _shares(count: int, parts: int) -> list[tuple[int, int]]:
    """The first and last-plus-one of up to so many nearly equal parts."""
    parts = min(parts, count)
    return list(pairwise(count * at // parts for at in range(parts + 1)))


class IntegerModel:
    """The forward pass. Each matrix product is good to about one part in a hundred."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint, self.weights = checkpoint, _shared_weights(checkpoint)

    def __call__(self, sequence: str, threads: int = 1) -> tuple[Floats, Bytes]:
        """The `states` and `attention` of an `Embedding`. The number of threads changes neither."""
        model, layers, tokens = self.checkpoint, self.weights["layers"], self.checkpoint.tokens(sequence)
        size, width, tiles, turns = len(tokens), model.width, -(-len(tokens) // ROWS), model.turns(len(tokens))
        x, mixed, parts = (np.zeros((tiles * ROWS, n * width), np.float32) for n in (1, 1, 3))
        x[:size] = self.weights["words"][tokens]
        maps = np.empty((ATTENTION_HEADS, size - 2, size - 2), np.uint8)
        spans = _shares(tiles, threads * -(-tiles // (threads * _MOST_TILES)))
        blocks = [_Block(*(one[first * ROWS : last * ROWS] for one in (x, mixed, parts))) for first, last in spans]

        def between_attentions(n: int, block: _Block) -> None:
            if n >= 0:
                block.finish_layer(layers[n])
            if n + 1 < model.depth:
                block.start_layer(layers[n + 1])

        def attention(n: int, heads: tuple[int, int]) -> None:
            by_head = parts[:size].reshape(size, 3, model.heads, -1), mixed[:size].reshape(size, model.heads, -1)
            attend(by_head[0], turns, *heads, self.weights["slots"][n], maps, by_head[1])

        with ThreadPoolExecutor(threads) as pool:
            each = pool.map if threads > 1 else map
            list(each(partial(between_attentions, -1), blocks))
            for n in range(model.depth):
                list(each(partial(attention, n), _shares(model.heads, threads)))
                list(each(partial(between_attentions, n), blocks))
                if n == model.middle:
                    middle = _normalised(x[1 : size - 1])
        gain, shift = self.weights["last_norm"]
        states = np.concatenate([middle, _normalised(x[1 : size - 1]) * gain + shift], 1, dtype=np.float16)
        return states, np.ascontiguousarray(maps.transpose(1, 2, 0))


class _Block:
    """Some tokens' rows of the states `x`, of attention's result `mixed`, and of its input `parts`."""

    def __init__(self, x: Floats, mixed: Floats, parts: Floats) -> None:
        self.x, self.mixed, self.parts = x, mixed, parts
        self.hidden, self.steps = np.empty((len(x), 4 * x.shape[1]), np.float32), np.empty(len(x), np.float32)
        self.narrow, self.wide = np.empty(x.shape, np.uint8), np.empty(self.hidden.shape, np.uint8)

    def _multiply(self, rows: Bytes, layer: Array, name: str, out: Floats) -> None:
        multiply(rows, self.steps, layer[name], layer[f"{name}_columns"], out, out is self.x)

    def start_layer(self, layer: Array) -> None:
        """The part of a layer before attention."""
        normalised_bytes(self.x, layer["before_attention"], self.narrow, self.steps)
        self._multiply(self.narrow, layer, "project", self.parts)

    def finish_layer(self, layer: Array) -> None:
        """The part after it. A product that goes into `x` is added to what is there."""
        to_bytes(self.mixed, 127, ZERO, self.narrow, self.steps)
        self._multiply(self.narrow, layer, "merge", self.x)
        normalised_bytes(self.x, layer["before_expanding"], self.narrow, self.steps)
        self._multiply(self.narrow, layer, "expand", self.hidden)
        gelu_bytes(self.hidden, self.wide, self.steps)
        self._multiply(self.wide, layer, "contract", self.x)
