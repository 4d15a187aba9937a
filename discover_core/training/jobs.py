"""What the training rules call, through `discover stage`."""

import shutil
from pathlib import Path
from typing import Any

from discover_core.options import Options
from discover_core.training.recipe import Recipe


def train(
    step: str,
    steps: int,
    data: Path,
    labels: Path,
    work: Path,
    start_from: Path | None,
    networks: dict[str, Any],
    threads: int,
) -> None:
    """Run one step of the `Recipe`, into the weights folder that `networks` names."""
    options = Options(**networks, threads=threads)
    if start_from:
        shutil.copytree(start_from, options.weights, copy_function=shutil.copyfile, dirs_exist_ok=True)
    Recipe(data, labels, work, options).run(step, steps)
