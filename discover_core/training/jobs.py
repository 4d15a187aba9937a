"""What the training rules call, through `discover stage`."""

import shutil
from pathlib import Path
from typing import Any

from discover_core.options import Options
from discover_core.training.recipe import Data, Recipe


def train(
    step: str,
    steps: int,
    data: dict[str, Any],
    work: Path,
    other_model: str | None,
    chains: int,
    start_from: Path | None,
    networks: dict[str, Any],
    threads: int,
) -> None:
    """Run one step of the `Recipe` on the places in `data`, into the weights folder that `networks` names."""
    options = Options(**networks, threads=threads)
    if start_from:
        shutil.copytree(start_from, options.weights, copy_function=shutil.copyfile, dirs_exist_ok=True)
    places = Data(**{name: Path(place) for name, place in data.items()})
    Recipe(places, work, options, other_model or "", chains).run(step, steps)
