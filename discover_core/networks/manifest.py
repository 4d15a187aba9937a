"""A folder of weights says in `manifest.json` what its networks' inputs and outputs mean.

A file of the right shape but for other bins or features would load, and give nonsense.
"""

import json
from functools import lru_cache
from pathlib import Path

from discover_core.errors import DiscoverError
from discover_core.formats.files import read_bytes, write_text

MANIFEST = "manifest.json"
FORMAT = 3
"""Rises whenever a network's inputs or outputs change their meaning."""


def write_manifest(folder: Path, meanings: dict[str, object]) -> None:
    """Record the format, and for the reader the `meanings`: bins, feature names and the like."""
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in ({"format": FORMAT} | meanings).items()]
    write_text(folder / MANIFEST, "{\n" + ",\n".join(lines) + "\n}\n")


@lru_cache(8)
def check_manifest(folder: Path) -> None:
    """Refuse a folder whose manifest is of another format. One that is still being trained has none yet."""
    if not (path := folder / MANIFEST).exists():
        return
    try:
        found = json.loads(read_bytes(path))["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise DiscoverError(f"{path}: not a manifest of weights") from error
    if found != FORMAT:
        raise DiscoverError(
            f"{folder}: these weights have format {found}, and this DisCovER reads {FORMAT}. Retrain them."
        )
