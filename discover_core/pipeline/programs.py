"""Running other people's programs. They see only file names that we chose, in a folder of their own."""

import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from discover_core.formats.files import write_text

_PACKAGES = {"hhsearch": "hhsuite", "hhalign": "hhsuite", "mmseqs": "mmseqs2"}


def run_program(folder: Path, command: str) -> str:
    """The output of a command whose words hold no spaces. Its failure is the job's, and no single target's."""
    program, *arguments = command.split()
    if not shutil.which(program):
        package = _PACKAGES.get(program, "ncbi-blast+")
        raise OSError(f"{program} is not on the PATH. Install Debian's {package}, or run with --sdm conda.")
    run = subprocess.run([program, *arguments], cwd=folder, capture_output=True, text=True, check=False)
    if run.returncode:
        raise OSError(f"{program} failed with status {run.returncode}:\n{(run.stderr or run.stdout)[-2000:]}")
    return run.stdout


def write_sequences(path: Path, sequences: Iterable[str]) -> None:
    """FASTA, with the names s0, s1 and so on."""
    write_text(path, "".join(f">s{at}\n{sequence}\n" for at, sequence in enumerate(sequences)))
