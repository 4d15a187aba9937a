"""Trained weights as safetensors files."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file as save_numpy
from safetensors.torch import load_file, save_file
from torch import nn

from discover_core.arrays import Array
from discover_core.errors import DiscoverError
from discover_core.formats.files import staged

Network = TypeVar("Network", bound=nn.Module)


def save(network: nn.Module, path: Path) -> None:
    """Write a network's weights in half precision."""
    with staged(path) as draft:
        save_file(
            {name: value.detach().cpu().half().contiguous() for name, value in network.state_dict().items()}, draft
        )


def save_arrays(arrays: Mapping[str, Array], path: Path) -> None:
    """Write named numpy arrays as they are."""
    with staged(path) as draft:
        save_numpy({name: np.ascontiguousarray(values) for name, values in arrays.items()}, draft)


def load(network: Network, path: Path) -> Network:
    """The network with the file's weights, ready to predict."""
    try:
        network.load_state_dict(load_file(path))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise DiscoverError(f"{path}: cannot load these weights: {error}") from error
    return network.eval().requires_grad_(False)
