"""The command and the pipeline on one core, from start to exit, once their kernels are compiled."""

import json
import sys
import tempfile
from pathlib import Path

from copies import copies, own_copies, queries
from shared import Bench, parser, run_python, show

from discover_core import Chain
from discover_core.formats.files import write_text

SNAKEFILE = Path(__file__).parent.parent.absolute() / "Snakefile"


def run(module: str, *arguments: object) -> float:
    """The seconds that a module takes as a program."""
    done, seconds = run_python("-m", module, *arguments)
    if "Compiling" in done.stderr:
        sys.exit(f"{' '.join(done.args)} had to compile, as a feature does the first time. Start again.")
    return seconds


class Job:
    """One query against copies of the real library, in a folder of its own."""

    def __init__(self, bench: Bench, count: int, chain: Chain, folder: Path) -> None:
        self.library, self.excluded = copies(bench, count).absolute(), own_copies(bench, [chain], count).absolute()
        self.name, self.folder, self.query = chain.name, folder, folder / "query.fasta"
        self.native = (bench.data / "chains" / "pdb" / f"{chain.name}.pdb").absolute()
        self.resources = ["--threads", 1, "--language-model", bench.options.language_model]
        write_text(self.query, f">{chain.name}\n{chain.sequence}\n")

    def command(self, *options: object) -> float:
        """`discover thread`, with a model. Other options replace the result of an earlier call."""
        places = ["-o", self.folder / "out", "--library", self.library, "--exclude", self.excluded]
        return run("discover_core", "thread", self.query, *places, *self.resources, "--overwrite", *options)

    def pipeline(self, parts: int) -> float:
        """The same through Snakemake, with its scores, tables and figures. It must give the command's hits."""
        results, sheet, file = self.folder / f"results-{parts}", self.folder / "sheet.tsv", self.folder / "config.json"
        write_text(sheet, f"target\tnative\n{self.name}\t{self.native}\n")
        config = {"results": results, "targets": sheet, "sequences": self.query, "library": self.library}
        config |= {"library_parts": parts, "language_model": self.resources[-1], "variants": {"discover": {}}}
        write_text(file, json.dumps(config | {"exclude": {"list": self.excluded, "max_identity": 1}}, default=str))
        seconds = run("snakemake", "-s", SNAKEFILE, "-d", self.folder, "--configfile", file, "-c", 1)
        ours, piped = (out / self.name / "hits.tsv" for out in (self.folder / "out", results / "models/discover/0"))
        assert ours.read_text() == piped.read_text()
        return seconds


def other_features(job: Job) -> dict[str, float]:
    """Each of the other commands and methods."""
    model, pair = job.folder / "model.pdb", [job.query, job.native, *job.resources]
    commands = {
        "help": ["--help"],
        "inspect": ["inspect", job.native],
        "library info": ["library", "info", job.library],
        "align": ["align", *pair],
        "model": ["model", *pair, "-o", model],
        "score": ["score", model, job.native],
        "export": ["export", job.folder / "out", "--format", "alphafold3", "-o", job.folder / "jobs"],
    }
    seconds = {"resumed": job.command()} | {name: run("discover_core", *words) for name, words in commands.items()}
    options = ("--method=paper", "--method=treecrf", "--max-identity=0.3")
    return seconds | {option: job.command(option) for option in options}


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--templates", type=int, nargs="+", default=[3000, 70_000, 700_000])
    command.add_argument("--lengths", type=int, nargs="+", default=[60, 150, 400, 1500])
    arguments = command.parse_args()
    real = Bench(arguments, "chains")
    for size in arguments.templates:
        for length in arguments.lengths:
            with tempfile.TemporaryDirectory() as name:
                job = Job(real, size, queries(real, length, 1)[0], Path(name))
                if length == arguments.lengths[0]:
                    job.command("--no-model", "--top=1")  # This brings the library into the system's cache.
                figures = {"command": job.command(), "pipeline": job.pipeline(1)}
                if length == 150:
                    figures |= {"pipeline in 4 parts": job.pipeline(4)} | other_features(job)
                show("interfaces", templates=size, length=length, **figures)
