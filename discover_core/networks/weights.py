"""Trained weights as safetensors files."""

from pathlib import Path
from typing import TypeVar

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from discover_core.errors import DiscoverError
from discover_core.formats.files import staged

Network = TypeVar("Network", bound=nn.Module)


def save(network: nn.Module, path: Path) -> None:
    """Write a network's weights in half precision."""
    with staged(path) as draft:
        save_file(
            {name: value.detach().cpu().half().contiguous() for name, value in network.state_dict().items()}, draft
        )


def load(network: Network, path: Path) -> Network:
    """The network with the file's weights, ready to predict."""
    try:
        network.load_state_dict(load_file(path))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise DiscoverError(f"{path}: cannot load these weights: {error}") from error
    return network.eval().requires_grad_(False)
