import shutil
from pathlib import Path

import numpy as np
from conftest import fasta, table
from workflow import snakemake

from discover_core.alphabet import encode
from discover_core.formats.model import format_atoms
from discover_core.networks.bundle import SHIPPED_WEIGHTS


def test_training_makes_weights_that_thread(discover, chains, library):
    """Each pair of labels is a chain and a copy under another sequence, so that there are relatives to align."""
    for folder in ("data/pdb", "data/features"):
        Path(folder).mkdir(parents=True)
    labels = ["id\tsccs\tsplit", "absent\tz.1.1.1\ttest"]
    for n, chain in enumerate(chains[:10]):
        for copy, sequence in (("1", chain.sequence), ("2", chain.sequence[::-1])):
            Path(f"data/pdb/d{n}{copy}.pdb").write_text(format_atoms(sequence, chain.backbone))
            profile = np.eye(20, dtype="f4")[encode(sequence)]
            np.savez(
                f"data/features/d{n}{copy}.npz",
                profile=profile,
                structure_profile=profile,
                area=np.full(len(chain), 50),
            )
            labels.append(f"d{n}{copy}\ta.{n}.1.{copy}\t{'train' if n < 7 else 'valid'}")
    Path("labels.tsv").write_text("\n".join(labels))
    training = {
        "data": "data",
        "labels": "labels.tsv",
        "steps": {"35M": {"vectors": 3, "pairs": 3, "judge": 5, "treecrf": 3}},
    }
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
