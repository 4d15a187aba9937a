"""The built-in builder beside ProMod3, template only, on the same single-template alignments and one core."""

import os
import subprocess
from pathlib import Path

import numpy as np
from shared import EXCLUDED_FROM, Bench, parser, show, timed

from discover_core import format_pdb
from discover_core.evaluation.score import compare
from discover_core.formats.fasta import format_alignment
from discover_core.formats.files import write_text
from discover_core.formats.model import format_atoms
from discover_core.formats.structure import read_chain
from discover_core.modelling.builder import build
from discover_core.modelling.restraints import from_templates
from discover_core.networks.hardware import serial_libraries


def beside_promod3(bench: Bench, python: str, every: int) -> None:
    """Both times include writing the model, and neither includes start-up."""
    folders, natives, ours = [], [], []
    for name, subset in bench.queries[::every]:
        native, folder = bench.native(name), bench.work / "builders" / f"{name}-{subset}"
        ((best,),) = bench.select(native.sequence, bench.allowed(name, EXCLUDED_FROM[subset])).windows
        restraints = from_templates(native.sequence, [best], None)
        write_text(folder / "alignment.fasta", format_alignment("query", "template", best.alignment))
        write_text(folder / "template.pdb", format_atoms(best.chain.sequence, best.chain.backbone))
        for _ in range(1 if ours else 2):  # The first call loads the compiled kernels.
            seconds = timed(lambda r=restraints, to=folder: write_text(to / "builtin.pdb", format_pdb(build(r))))[1]
        ours.append(seconds)
        folders.append(folder)
        natives.append(native)
    environment = os.environ | {"PM3_OPENMM_CPU_THREADS": "1", "OPENMM_CPU_THREADS": "1"}
    printed = subprocess.check_output(
        [python, Path(__file__).with_name("promod3_job.py"), "build", *folders], env=environment, text=True
    )
    peer = [float(line) for line in printed.splitlines()]
    for builder, seconds in (("builtin", ours), ("promod3", peer)):
        scores = [
            compare(read_chain(folder / f"{builder}.pdb"), native)
            for folder, native in zip(folders, natives, strict=True)
        ]
        per_150 = 150 * sum(seconds) / sum(map(len, natives))
        show(
            builder,
            models=len(scores),
            tm=np.mean([s.tm_score for s in scores]),
            lddt=np.mean([s.lddt for s in scores]),
            seconds_per_150=per_150,
        )
    show("speed", ratio=sum(peer) / sum(ours), median_ratio=np.median(np.divide(peer, ours)))


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--promod3-python", default="/usr/bin/python3")
    command.add_argument("--every", type=int, default=12, help="take every Nth test query")
    arguments = command.parse_args()
    with serial_libraries():
        beside_promod3(Bench(arguments, max_templates=1), arguments.promod3_python, arguments.every)
