"""Which language model and which trained weights to use. Nothing here loads torch."""

import hashlib
import json
import logging
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load

from discover_core.arrays import Floats
from discover_core.errors import DiscoverError
from discover_core.formats.files import read_bytes, stamp
from discover_core.networks.manifest import check_manifest

log = logging.getLogger(__name__)

SHIPPED_WEIGHTS = Path(__file__).parent.parent / "data" / "weights"
HUB_NAMES = {"650M": "facebook/esm2_t33_650M_UR50D", "35M": "facebook/esm2_t12_35M_UR50D"}
_REVISIONS = {
    HUB_NAMES["650M"]: "08e4846e537177426273712802403f7ba8261b6c",
    HUB_NAMES["35M"]: "6fbf070e65b0b7291e7bbcd451118c216cff79d8",
}
"""The commits of ESM-2 that the shipped weights were trained on."""
SHARED = ("template", "ramachandran", "disorder", "second_pass", "confidence")
"""The weights that serve every size of language model."""
_SIZE_BY_WIDTH = {320: "8M", 480: "35M", 640: "150M", 1280: "650M", 2560: "3B"}
_FILES = ("config.json", "vocab.txt", "model.safetensors")


def locate(name: str, file: str) -> Path:
    """A file of a language model given by size, hub name or folder. The hub is asked only if the cache lacks it."""
    if Path(name).is_dir():
        return Path(name) / file
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    name = HUB_NAMES.get(name.upper(), name)
    try:
        path = try_to_load_from_cache(name, file, revision=_REVISIONS.get(name))
        if not isinstance(path, str):
            log.info("Downloading %s of %s, once", file, name)
            path = hf_hub_download(name, file, revision=_REVISIONS.get(name))
    except Exception as error:  # The hub client passes on its HTTP library's own exceptions.
        raise DiscoverError(
            f"{name} is no folder, and cannot be downloaded as a language model: {error}\n"
            f"Without a network, copy {', '.join(_FILES)} to a folder and pass it as --language-model."
        ) from error
    return Path(path)


def digest(*parts: bytes) -> str:
    """A short fingerprint."""
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:16]


@dataclass(frozen=True)
class Bundle:
    """A language model, and the folder of the networks that were trained on it."""

    language_model: str = ""
    """`650M`, `35M`, a hub name or a folder. By default $DISCOVER_LANGUAGE_MODEL, or else 650M."""
    weights: Path = SHIPPED_WEIGHTS
    device: str = "auto"
    """Where the language model and the query networks run: `cpu`, `cuda`, or `auto` for a GPU if there is one."""

    @property
    def name(self) -> str:
        """The language model after defaults."""
        return self.language_model or os.environ.get("DISCOVER_LANGUAGE_MODEL") or "650M"

    @cached_property
    def size(self) -> str:
        """The language model's size, which names the weights that fit it."""
        for size, hub_name in HUB_NAMES.items():
            if self.name.upper() in (size, hub_name.upper()) and not Path(self.name).is_dir():
                return size
        config = locate(self.name, "config.json")
        try:
            return _SIZE_BY_WIDTH[json.loads(read_bytes(config))["hidden_size"]]
        except (KeyError, ValueError) as error:
            raise DiscoverError(f"{config} does not describe an ESM-2 model") from error

    def file(self, network: str) -> Path:
        """The weights of one of SHARED, or this size's of `residue`, `pair`, `judge` or `treecrf`."""
        check_manifest(self.weights)
        return self.weights / (f"{network}.safetensors" if network in SHARED else f"{network}-{self.size}.safetensors")

    def stamp(self, network: str) -> str:
        """Changes whenever the network's file does, without reading it."""
        return stamp(self.file(network))

    def arrays(self, network: str) -> dict[str, Floats]:
        """The weights of a network that needs no torch."""
        try:
            return load(read_bytes(self.file(network)))
        except SafetensorError as error:
            raise DiscoverError(f"{self.file(network)}: cannot load these weights: {error}") from error

    def fingerprint(self, *networks: str) -> str:
        """Changes whenever these networks' weights do."""
        return digest(*(read_bytes(self.file(network)) for network in networks))

    def fetch(self) -> None:
        """Make sure that the language model is on this machine."""
        for file in _FILES:
            locate(self.name, file)
