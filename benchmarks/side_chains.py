"""Side chains packed on crystal structures' own backbones, beside ProMod3's, on one core.

Both get N, CA, C and O alone. The times are CPU seconds of the packing, without start-up or files.
"""

import argparse
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from shared import show

from discover_core.evaluation.side_chains import chi_angles, recovery
from discover_core.formats.model import format_atoms
from discover_core.formats.structure import read_chain
from discover_core.modelling.packing import Backbones, pack
from discover_core.records import Chain


def beside_promod3(natives: list[Chain], python: str) -> None:
    """ProMod3 runs with its default flexible rotamers (frm), and with its quick rigid ones (rrm)."""
    pack(Backbones(natives[0].sequence, natives[0].backbone))  # Loads the compiled kernels.
    start = time.process_time()
    packed = [pack(Backbones(chain.sequence, chain.backbone)) for chain in natives]
    seconds = time.process_time() - start
    found = [chi_angles(chain.sequence, atoms) for chain, atoms in zip(natives, packed, strict=True)]
    show("builtin", chains=len(natives), residues=sum(map(len, natives)), seconds=seconds, **recovery(natives, found))
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.pdb") for number in range(len(natives))]
        for path, chain in zip(paths, natives, strict=True):
            path.write_text(format_atoms(chain.sequence, chain.backbone))
        for model in ("frm", "rrm"):
            job = [python, Path(__file__).with_name("promod3_job.py"), model, *paths]
            peer = sum(map(float, subprocess.check_output(job, text=True).split()))
            found = [read_chain(path.with_suffix(f".{model}.pdb")).chi for path in paths]
            show(f"promod3_{model}", seconds=peer, times_ours=peer / seconds, **recovery(natives, found))


if __name__ == "__main__":
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("natives", type=Path, nargs="+", help="all-atom structures, such as cameo183/*.pdb")
    command.add_argument("--promod3-python", default="/usr/bin/python3")
    arguments = command.parse_args()
    beside_promod3([read_chain(path) for path in arguments.natives], arguments.promod3_python)
