"""Building with MODELLER, as the paper does: AutoModel, in a folder and a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import gemmi
import numpy as np

from discover_core.alphabet import HELIX, STRAND
from discover_core.arrays import Floats
from discover_core.chemistry import CB, MOST_ATOMS, residue
from discover_core.errors import DiscoverError
from discover_core.features.query import OMEGAS, ORIENTED_WITHIN, PHIS, THETAS, QueryFeatures, probabilities
from discover_core.formats.model import format_atoms
from discover_core.formats.pir import format_pir
from discover_core.geometry import CA
from discover_core.modelling.confidence import as_model
from discover_core.modelling.molecule import frames
from discover_core.modelling.restraints import Restraints
from discover_core.records import Alignment, Chain, Model

LEAST_PROBABILITY = 0.85
_BIN = np.radians(15)
_INSTALL = (
    "MODELLER needs a licence key from https://salilab.org/modeller/. Install it with\n"
    "    KEY_MODELLER=<your key> conda create -n modeller -c salilab -c conda-forge modeller\n"
    "and set DISCOVER_MODELLER_PYTHON to that environment's python."
)


def _known(sequence: str) -> str:
    """MODELLER has no topology for an unknown residue."""
    return sequence.replace("X", "A")


def _template_atoms(chain: Chain) -> Floats:
    """(L, 14, 3): the backbone, and ideal side chains at the chain's own chi angles, or else just CB."""
    atoms = np.full((len(chain), MOST_ATOMS, 3), np.nan)
    for at, (letter, chi, frame) in enumerate(zip(chain.sequence, chain.chi, frames(chain.backbone), strict=True)):
        shape = residue(letter).build(chi[None])[0]
        atoms[at, : len(shape)] = shape @ frame + chain.backbone[at, CA]
    atoms[:, :CB] = chain.backbone
    return atoms


def _predicted_restraints(prediction: QueryFeatures) -> Iterator[dict[str, object]]:
    """The tightest likely distance threshold of each pair, and its likely orientation bins."""
    index, glycine = np.arange(len(prediction)), np.array(list(prediction.sequence)) == "G"
    beta = [f"{'CA' if flag else 'CB'}:{at + 1}:A" for at, flag in enumerate(glycine)]
    open_pairs = index - index[:, None] >= 5
    for threshold in range(6, 15):
        likely = open_pairs & (prediction.within(threshold) >= LEAST_PROBABILITY)
        open_pairs &= ~likely
        for i, k in np.argwhere(likely):
            yield {"form": "UpperBound", "atoms": [beta[i], beta[k]], "mean": threshold, "stdev": 0.5}
    near = prediction.within(ORIENTED_WITHIN) * (np.abs(index - index[:, None]) >= 5) * np.outer(~glycine, ~glycine)
    for i, k in np.argwhere(near >= LEAST_PROBABILITY):
        n, ca, other_ca = f"N:{i + 1}:A", f"CA:{i + 1}:A", f"CA:{k + 1}:A"
        for part, lowest, atoms in (
            (OMEGAS, -np.pi, [ca, beta[i], beta[k], other_ca]),
            (THETAS, -np.pi, [n, ca, beta[i], beta[k]]),
            (PHIS, 0.0, [ca, beta[i], beta[k]]),
        ):
            chances = near[i, k] * probabilities(prediction.pairs[i, k, part])
            if chances.max() >= LEAST_PROBABILITY and (part is not OMEGAS or i < k):
                for form, edge in (("LowerBound", 0), ("UpperBound", 1)):
                    yield {
                        "form": form,
                        "atoms": atoms,
                        "mean": lowest + (int(chances.argmax()) + edge) * _BIN,
                        "stdev": _BIN / 2,
                    }


def _secondary_restraints(prediction: QueryFeatures) -> Iterator[tuple[str, int, int]]:
    states = prediction.secondary.argmax(axis=1)
    for state, run in groupby(range(len(states)), key=states.__getitem__):
        members = list(run)
        if state in (HELIX, STRAND) and len(members) >= (4 if state == HELIX else 3):
            yield "Alpha" if state == HELIX else "Strand", members[0] + 1, members[-1] + 1


def pir_files(sequence: str, templates: Sequence[tuple[Chain, Alignment]]) -> dict[str, str]:
    """template1.pdb and so on, and alignment.pir. Rows and files come from the same chains."""
    files, alignments = {}, {}
    for number, (chain, alignment) in enumerate(templates, 1):
        files[f"template{number}.pdb"] = format_atoms(_known(chain.sequence), _template_atoms(chain))
        alignments[f"template{number}"] = replace(alignment, template=_known(chain.sequence))
    return files | {"alignment.pir": format_pir(_known(sequence), alignments)}


def write_job(restraints: Restraints, folder: Path, seed: int) -> None:
    """The templates, their alignment and the extra restraints."""
    files = pir_files(restraints.sequence, [(source.chain, source.alignment) for source in restraints.sources])
    prediction = restraints.prediction
    for name, text in files.items():
        (folder / name).write_text(text)
    job = {
        "templates": [name.removesuffix(".pdb") for name in files if name.endswith(".pdb")],
        "seed": -2 - seed % 49_999,
        "restraints": list(_predicted_restraints(prediction)) if prediction else [],
        "secondary": list(_secondary_restraints(prediction)) if prediction else [],
    }
    (folder / "job.json").write_text(json.dumps(job))


def _run(arguments: list[str], folder: str | None = None) -> None:
    python = os.environ.get("DISCOVER_MODELLER_PYTHON") or sys.executable
    try:
        run = subprocess.run(
            [python, *arguments], cwd=folder, capture_output=True, text=True, errors="replace", check=False
        )
    except OSError as error:
        raise DiscoverError(f"cannot run {python}: {error.strerror}\n{_INSTALL}") from error
    if run.returncode:
        lines = (run.stderr.strip() or run.stdout.strip()).splitlines()
        message = "\n".join([line for line in lines if not line.startswith(("  ", "Traceback"))][-8:])
        raise DiscoverError(f"MODELLER failed: {message}\n{_INSTALL}")


def check_installed() -> None:
    """Raise with MODELLER's own message if it cannot start."""
    _run(["-c", "import modeller"])


def build(restraints: Restraints, seed: int = 0) -> Model:
    """One AutoModel."""
    with tempfile.TemporaryDirectory(prefix="discover-modeller-") as folder:
        write_job(restraints, Path(folder), seed)
        # As a copy, because beside this file its `import modeller` would find this file.
        Path(folder, "job.py").write_text(Path(__file__).with_name("modeller_job.py").read_text())
        _run(["job.py"], folder)
        chain = gemmi.read_structure(str(Path(folder, "model.pdb")))[0][0]
    atoms = np.full((len(restraints.sequence), MOST_ATOMS, 3), np.nan)
    for points, letter, built in zip(atoms, restraints.sequence, chain, strict=True):
        for slot, name in enumerate(residue(letter).names):
            points[slot] = built[name][0].pos.tolist()
    return as_model(restraints, atoms)
