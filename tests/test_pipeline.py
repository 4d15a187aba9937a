import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import fasta, table

from discover_core.alphabet import encode
from discover_core.features.catalogue import SHIPPED_WEIGHTS
from discover_core.formats.model import format_atoms

SNAKEFILE = Path(__file__).parent.parent / "Snakefile"


def snakemake(config, *arguments):
    Path("config.json").write_text(json.dumps({"language_model": "35M", "shards": 1} | config))
    command = [
        sys.executable,
        "-m",
        "snakemake",
        *arguments,
        "-s",
        SNAKEFILE,
        "--configfile",
        "config.json",
        "--cores",
        "2",
    ]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    return run.returncode, run.stdout + run.stderr


def test_pipeline_equals_the_command_and_shares_work(discover, chains, structures):
    first, second = chains[:2]
    rows = [f"1e10,{first.sequence},library:{first.name}", f"two,{second.sequence},{structures}/{second.name}.pdb:A"]
    Path("my targets.csv").write_text("\n".join(["target,sequence,native", *rows]))
    Path("exclude.txt").write_text(f"two\t{second.name}\n")
    config = {
        "targets": "my targets.csv",
        "templates": [str(structures)],
        "exclude": {"list": "exclude.txt", "max_identity": 1},
    }
    config["variants"] = {"full": {}}
    status, output = snakemake(config)
    assert status == 0, output
    found, withheld = table("results/scores.tsv")
    assert (found["target"], found["template"], found["threading_tm"]) == ("1e10", first.name, "1.0000")
    assert float(withheld["threading_tm"]) < 0.9
    assert table("results/summary.tsv")[0]["targets"] == "2"

    discover(
        "thread",
        fasta("q.fa", two=second.sequence),
        "-o",
        "out",
        "--library",
        "results/library",
        "--exclude",
        "exclude.txt",
    )
    for file in ("hits.tsv", "model.pdb"):
        assert Path("out/two", file).read_text() == Path("results/models/full/0/two", file).read_text()

    config["variants"]["flat"] = {"settings": {"orientation": False}}
    planned = {line[5:-1] for line in snakemake(config, "--dry-run")[1].splitlines() if line.startswith("rule ")}
    assert planned == {"stage2", "build", "evaluate", "summarise", "all"}


@pytest.mark.parametrize(
    ("config", "cause"),
    [({"shard": 2}, "'shard' was unexpected"), ({"variants": {"a": {"settings": {"fi": 0}}}}, "unknown setting 'fi'")],
)
def test_misspelt_keys_are_errors(discover, config, cause):
    status, output = snakemake(config, "--dry-run")
    assert status != 0
    assert cause in output


def test_default_config_plans_and_lints(discover):
    assert snakemake({}, "--dry-run")[0] == 0
    status, output = snakemake({}, "--lint")
    assert status == 0, output


def test_training_makes_weights_that_thread(discover, chains, library):
    """Each pair of labels is a chain and a copy, so that there are relatives to align."""
    for folder in ("data/pdb", "data/features"):
        Path(folder).mkdir(parents=True)
    labels = ["id\tsccs\tsplit", "absent\tz.1.1.1\ttest"]
    for n, chain in enumerate(chains[:10]):
        for copy in "12":
            Path(f"data/pdb/d{n}{copy}.pdb").write_text(format_atoms(chain.sequence, chain.backbone))
            profile = np.eye(20, dtype="f4")[encode(chain.sequence)]
            np.savez(
                f"data/features/d{n}{copy}.npz",
                profile=profile,
                structure_profile=profile,
                area=np.full(len(chain), 50),
            )
            labels.append(f"d{n}{copy}\ta.{n}.1.{copy}\t{'train' if n < 7 else 'valid'}")
    Path("labels.tsv").write_text("\n".join(labels))
    training = {"data": "data", "labels": "labels.tsv", "steps": {"35M": {"vectors": 3, "pairs": 3, "judge": 5}}}
    status, output = snakemake({"training": training}, "weights")
    assert status == 0, output
    shipped = {path.name for path in SHIPPED_WEIGHTS.iterdir() if "650M" not in path.name}
    assert {path.name for path in Path("results/weights").iterdir()} == shipped
    shutil.copytree(library, "lib")
    assert (
        discover(
            "thread",
            fasta("q.fa", q=chains[0].sequence),
            "-o",
            "out",
            "--library",
            "lib",
            "--weights",
            "results/weights",
        )[0]
        == 0
    )
    assert len(table("out/q/hits.tsv")) == 20
