"""Running other people's programs. They see only file names that we chose, in a folder of their own."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from discover_core.formats.files import write_text

_PACKAGES = dict.fromkeys(("hhsearch", "hhblits", "hhalign", "hhmake"), "hhsuite") | {"mmseqs": "mmseqs2"}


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


class Match(NamedTuple):
    """What blastp found. Queries and templates go by their places."""

    query: int
    template: int
    identity: float
    covered: int
    """How many of the query's residues it spans."""
    evalue: float


def blast(queries: Iterable[str], templates: Sequence[str], evalue: float, threads: int) -> list[Match]:
    """Every match under this E-value, with each query's best first."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_sequences(folder / "templates", templates)
        write_sequences(folder / "queries", queries)
        run_program(folder, "makeblastdb -dbtype prot -in templates")
        options = f"-evalue {evalue} -max_target_seqs {len(templates)} -num_threads {threads} -outfmt 6"
        rows = map(str.split, run_program(folder, f"blastp -db templates -query queries {options}").splitlines())
    return [
        Match(int(r[0][1:]), int(r[1][1:]), float(r[2]) / 100, int(r[7]) - int(r[6]) + 1, float(r[10])) for r in rows
    ]
