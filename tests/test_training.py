import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from conftest import fasta, table
from workflow import replayed

from discover_core import Options
from discover_core.alphabet import encode
from discover_core.formats.model import format_atoms
from discover_core.networks.bundle import SHIPPED_WEIGHTS
from discover_core.networks.hardware import best_device
from discover_core.training.fit import Run, Task, fit
from discover_core.training.recipe import Data, Recipe


def teacher(sequences, **_):
    return [(one, [float(letter in "EKSPGDQRAT") for letter in one]) for one in sequences]


def fit_a_line(run, slope=2.0, interrupt_at=None):
    """The fitted slope, and the number of steps that were taken."""
    network, steps = torch.nn.Linear(1, 1).to(best_device()), []

    def losses(x):
        steps.extend([1] * network.training)
        if len(steps) == interrupt_at:
            raise KeyboardInterrupt
        x = torch.tensor(x, dtype=torch.float32, device=best_device())
        return {"error": (network(x) - slope * x).square().mean()}

    fit(network, Task(lambda random, _: random.normal(size=(8, 1)), losses, [np.ones((1, 1))]), run, rate=0.9, decay=0)
    return network.weight.item(), len(steps)


def test_a_second_run_trains_again_and_logs_its_validation_loss(tmp_path):
    for slope in (2, -1):
        assert fit_a_line(Run(tmp_path / "line", 80), slope) == (pytest.approx(slope, abs=0.1), 80)
        curve = [float(row["validation"]) for row in table(tmp_path / "line.tsv")]
        assert len(curve) == 8
        assert curve[-1] < 0.01


@pytest.mark.parametrize(("change", "steps"), [({}, 50), ({"inputs": "other data"}, 80), ({"steps": 88}, 88)])
def test_only_the_same_run_resumes(tmp_path, change, steps):
    run = Run(tmp_path / "line", 80)
    with pytest.raises(KeyboardInterrupt):
        fit_a_line(run, interrupt_at=35)
    assert fit_a_line(replace(run, **change))[1] == steps


def write_data(chains):
    """Each chain comes twice, the copy under another sequence, so that there are relatives to align."""
    for folder in ("data/pdb", "data/features"):
        Path(folder).mkdir(parents=True, exist_ok=True)
    rows, domains = ["id\tsccs\tsplit\tcluster", "absent\tz.1.1.1\ttest\t0"], []
    for n, chain in enumerate(chains):
        for copy, sequence in (("1", chain.sequence[:60]), ("2", chain.sequence[59::-1])):
            name, profile = f"d{n}{copy}", np.eye(20, dtype="f4")[encode(sequence)]
            Path(f"data/pdb/{name}.pdb").write_text(format_atoms(sequence, chain.backbone[:60]))
            np.savez(f"data/features/{name}.npz", profile=profile, structure_profile=profile, area=np.full(60, 50))
            split = "valid" if n < 3 else "train"
            rows.append(f"{name}\ta.{n}.1.{copy}\t{split}\t{name}")
            domains.append(f"{name}_1\t{name}\t1-60\t1.{n}.1.{copy}\t1\t1")
    Path("labels.tsv").write_text("\n".join(rows))
    Path("domains.tsv").write_text("\n".join(["id\tchain\tsegments\tcath\tcoverage\tcomplete", *domains]))


def test_the_judge_never_searches_a_stale_library(chains, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for count in (4, 5):
        write_data(chains[:count])
        recipe = Recipe(Data(Path("data"), Path("labels.tsv")), Path("work"), Options(threads=1))
        assert len(recipe.library("domains", (one.chain for one in recipe.domains("train")))) == 2 * (count - 3)


def test_training_makes_weights_that_thread(discover, chains, library, monkeypatch):
    write_data(chains[:8])
    monkeypatch.setitem(sys.modules, "metapredict", SimpleNamespace(predict_disorder=teacher))
    training = {
        **dict.fromkeys(("data", "chains"), "data"),
        **dict.fromkeys(("labels", "chain_split"), "labels.tsv"),
        "chain_domains": "domains.tsv",
        "sequences": str(fasta("whole.fa", **{f"p{n}": chain.sequence[:50] for n, chain in enumerate(chains[10:14])})),
        "steps": {"35M": {"vectors": 2, "pairs": 2, "chain_vectors": 2, "chain_pairs": 2, "judge": 5, "treecrf": 3}},
        "shared_steps": {"disorder": 2, "second_pass": 2, "confidence": 3},
    }
    assert replayed({"training": training}, "weights") == 0
    shipped = {path.name for path in SHIPPED_WEIGHTS.iterdir() if "650M" not in path.name}
    assert {path.name for path in Path("results/weights").iterdir()} == shipped
    shutil.copytree(library, "lib")
    query = fasta("q.fa", q=chains[0].sequence)
    assert discover("thread", query, "-o", "out", "--library", "lib", "--weights", "results/weights")[0] == 0
    assert len(table("out/q/hits.tsv")) == 20
    assert Path("out/q/model.pdb").exists()
