"""The command's speed on batches of real proteins, beside HHsearch, HHblits and an earlier commit, in one run.

Times are by the clock, so the machine must be idle. A batch's time for each query is what its queries add to a run that
is otherwise the same, which leaves out our start-up of a few seconds. The peers start for each query, in 0.1 s.
"""

import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from copies import own_copies, queries
from peers import database, database_of_copies, peer_seconds, ratios
from shared import Bench, parser, run_python, show

from discover_core import Chain
from discover_core.formats.fasta import read_queries
from discover_core.formats.files import write_text
from discover_core.formats.tables import read_table
from discover_core.records import CONFIDENT

QUERIES = {"proteome": 30, "chains": 10, "large": 3, "long": 1, "avx2": 1, "cores": 64, "one": 3}
"""Each row, with its usual number of queries."""
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}
"""The environment that holds a newer processor to AVX2."""
_SHORT = {"protein_g": "MTYKLILNGKTLKGETTTEAVDAATAEKVFKQYANDNGVDGEWTYDDATKTFTVTE"}
_COMMAND = """
import runpy, time
try:
    runpy.run_module("discover_core", run_name="__main__")
finally:
    print(time.process_time())
"""
"""`discover`, which at its exit prints the CPU time of its own process."""


class Cost(NamedTuple):
    """In seconds."""

    wall: float
    parent: float
    """CPU time, without that of any worker process."""


@dataclass
class Checkout:
    """One commit's code, run as a program. It keeps libraries of its own in `work`, since formats change.

    If it needs a package that this environment lacks, install that with `pip install --target WORK/earlier/packages`.
    """

    root: Path
    work: Path
    arguments: Namespace
    _warm: set[object] = field(default_factory=set)

    def python(self, code: str, *words: object, **environment: str) -> tuple[str, float]:
        """The last line that the code prints, and its seconds. It is run again if it had to compile."""
        paths = os.pathsep.join(map(str, (self.root, self.root / "benchmarks", self.work / "packages")))
        for _ in range(3):
            shutil.rmtree(self.out, ignore_errors=True)  # Or its results would be reused.
            done, seconds = run_python("-c", code, *words, cwd=self.root, PYTHONPATH=paths, **environment)
            if "Compiling" not in done.stderr:
                return done.stdout.splitlines()[-1], seconds
        sys.exit(f"{self.root} compiles its kernels in every run")

    def benchmark(self, expression: str, **environment: str) -> str:
        """The value of an expression in this commit's own benchmarks, where `bench` has chains/."""
        own = self.arguments
        words = [own.data, "--labels", own.labels, "--work", self.work, "--language-model", own.language_model]
        start = "from pathlib import Path; import copies, scale, shared"
        code = f"{start}; bench = shared.Bench(shared.parser('').parse_args(), 'chains'); print({expression})"
        return self.python(code, *words, "--threads", 1, **environment)[0]

    def library(self, name: str) -> Path:
        """`cath`, `chains` or `copies-N`."""
        folder, source = self.work / name, self.arguments.data / name
        if not folder.exists() and name.startswith("copies-"):
            self.benchmark(f"copies.copies(bench, {name.removeprefix('copies-')})")
        elif not folder.exists():
            labels = ["--labels", source / "labels.tsv"] if name == "cath" else []
            run_python("-m", "discover_core", "library", "build", source / "pdb", "-o", folder, *labels, cwd=self.root)
        return folder

    @property
    def out(self) -> Path:
        """The last run's results."""
        return self.work / "batch-results"

    def _thread(self, sequences: dict[str, str], options: list[object]) -> Cost:
        fasta = self.out.with_name("batch.fasta")
        write_text(fasta, "".join(f">{name}\n{sequence}\n" for name, sequence in sequences.items()))
        parent, wall = self.python(_COMMAND, "thread", fasta, "-o", self.out, *options)
        assert all(row["template"] for row in read_table(self.out / "summary.tsv", ["template"]))
        return Cost(wall, float(parent))

    def thread(self, sequences: dict[str, str], library: str, *options: object, threads: int = 1) -> Cost:
        """`discover thread` from start to exit, with the library and the language model in the system's cache."""
        places = ["--library", self.library(library), "--language-model", self.arguments.language_model]
        if library not in self._warm:
            self._thread(_SHORT, places)
            self._warm.add(library)
        return self._thread(sequences, [*places, "--threads", threads, *options])

    def each(
        self,
        sequences: dict[str, str],
        library: str,
        *options: object,
        threads: int = 1,
        first: dict[str, str] = _SHORT,
    ) -> Cost:
        """What each of the sequences adds to a run of the `first` ones."""
        base, whole = (self.thread(one, library, *options, threads=threads) for one in (first, first | sequences))
        return Cost(*(np.subtract(whole, base) / len(sequences)))

    def superfamilies(self) -> set[tuple[str, str]]:
        """The queries and labels of the last run's domains. Without domains.tsv: of each one's first confident hit."""
        if (self.out / "domains.tsv").exists():
            return {
                (row["query"], row["label"]) for row in read_table(self.out / "domains.tsv", ["label"]) if row["label"]
            }
        first: dict[tuple[str, str], tuple[str, str]] = {}
        for row in read_table(self.out / "summary.tsv", ["query", "folder"]):
            for hit in read_table(self.out / row["folder"] / "hits.tsv", ["domain", "label"]):
                if float(hit["probability"]) >= CONFIDENT and float(hit["evalue"]) <= 1:
                    first.setdefault((row["query"], hit["domain"]), (row["query"], hit["label"]))
        return set(first.values())


def _named(chains: Iterable[Chain]) -> dict[str, str]:
    return {chain.name: chain.sequence for chain in chains}


def _evenly(count: int, among: int) -> list[int]:
    return ((np.arange(count) + 0.5) * among / count).astype(int).tolist()


class Table:
    """Each public method prints the row of its name, for so many queries."""

    def __init__(self, arguments: Namespace) -> None:
        self.bench, self.size = Bench(arguments, "chains"), arguments.templates
        self.commits = {"ours": Checkout(Path(__file__).parent.parent.absolute(), arguments.work, arguments)}
        if arguments.earlier:
            self.commits["earlier"] = Checkout(arguments.earlier, arguments.work / "earlier", arguments)

    def _show(self, row: str, sequences: dict[str, str], seconds: dict[str, float]) -> None:
        others = {name: value for name, value in seconds.items() if name != "ours"}
        length = np.mean(list(map(len, sequences.values())))
        show(row, queries=len(sequences), mean_length=length, **seconds, **ratios(seconds["ours"], others))

    def _each(self, sequences: dict[str, str], library: str, *options: object) -> dict[str, float]:
        return {name: commit.each(sequences, library, *options).wall for name, commit in self.commits.items()}

    def _test_chains(self, count: int, shortest: int, longest: int) -> tuple[list[Chain], Path]:
        """Evenly spread over the lengths' ranks, and a list that takes from each itself and its near copies."""
        library, path = self.bench.library, self.bench.work / "own-chains.txt"
        rows = read_table(self.bench.data / "labels/chains_split.tsv", ["id", "split"])
        places = (library.places[row["id"]] for row in rows if row["split"] == "test")
        fit = sorted(
            (at for at in places if shortest <= library.lengths[at] <= longest), key=library.lengths.__getitem__
        )
        chosen = np.array(fit)[_evenly(count, len(fit))]
        chains, copies = list(map(library.chain, chosen)), library.copies.of(chosen, np.arange(len(library)))
        pairs = [(one.name, other) for one, own in zip(chains, copies, strict=True) for other in (one.name, *own)]
        write_text(path, "".join(f"{query}\t{template}\n" for query, template in pairs))
        return chains, path

    def proteome(self, count: int) -> None:
        """Against cath/ without models. Names are checked against UniProt's Gene3D assignments, which are partial."""
        folder = self.bench.data / "proteome"
        proteins = sorted(read_queries(folder / "proteome.fasta"), key=lambda one: len(one.sequence))
        sequences = {proteins[at].name: proteins[at].sequence for at in _evenly(count, len(proteins))}
        self._show("proteome", sequences, self._each(sequences, "cath", "--no-model"))
        rows = read_table(folder / "assignments.tsv", ["accession", "gene3d"])
        assigned = {(row["accession"], label) for row in rows for label in row["gene3d"].split(",")}
        named = {key: {one for one in own.superfamilies() if one[0] in sequences} for key, own in self.commits.items()}
        if "earlier" in named:
            ours, earlier = named.values()
            named = {"both": ours & earlier, "only_ours": ours - earlier, "only_earlier": earlier - ours}
        show(
            "superfamilies",
            **{key: {"named": len(own), "in_gene3d": len(own & assigned)} for key, own in named.items()},
        )

    def chains(self, count: int) -> None:
        """200 to 500 residues against chains/, without models."""
        chains, excluded = self._test_chains(count, 200, 500)
        seconds = self._each(_named(chains), "chains", "--no-model", "--exclude", excluded)
        self._show("chains", _named(chains), seconds | self._peers(chains, database(self.bench)))

    def _peers(self, chains: list[Chain], folder: Path) -> dict[str, float]:
        for file in folder.glob("*.ffdata"):  # Into the system's cache.
            with file.open("rb") as data:
                while data.read(1 << 24):
                    pass
        return peer_seconds(self.bench, chains, folder)

    def _at_scale(self, row: str, length: int, count: int) -> None:
        chains = queries(self.bench, length, count)
        seconds = self._each(
            _named(chains), f"copies-{self.size}", "--exclude", own_copies(self.bench, chains, self.size)
        )
        self._show(row, _named(chains), seconds | self._peers(chains, database_of_copies(self.bench, self.size)))

    def large(self, count: int) -> None:
        """400 residues against the large library, with the model."""
        self._at_scale("large", 400, count)

    def long(self, count: int) -> None:
        """The same for 1,500 residues."""
        self._at_scale("long", 1500, count)

    def avx2(self, count: int) -> None:
        """Stage 1 of 150 residues against the large library, without the prefilter and with nothing newer than AVX2."""
        chains, seconds = queries(self.bench, 150, count), {}
        for name, commit in self.commits.items():
            library, sequences = str(commit.library(f"copies-{self.size}")), [chain.sequence for chain in chains]
            scans = f"scale.stage_1(bench, Path({library!r}), one, prefilter='off') for one in {sequences}"
            seconds[name] = float(commit.benchmark(f"sum({scans})", **AVX2)) / count
        self._show("avx2", _named(chains), seconds | self._peers(chains, database_of_copies(self.bench, self.size)))

    def cores(self, count: int) -> None:
        """Two cores against one: on what chains of 100 to 200 residues add to half as many, and on one long query.

        `serial` is the share that explains the ratio by Amdahl's law, with the cores' hindering of each other. What
        really cannot be shared out is the work of the `parent`, if the workers are processes. The earlier commit gets
        a quarter of the queries.
        """
        for name, commit in self.commits.items():
            own = count if name == "ours" else -(-count // 4)
            chains, excluded = self._test_chains(own + -(-own // 2), 100, 200)
            first, options = _named(chains[::3]), ("chains", "--no-model", "--exclude", excluded)
            added = _named(chain for chain in chains if chain.name not in first)
            one, two = (commit.each(added, *options, threads=threads, first=first) for threads in (1, 2))
            ratio, shares = one.wall / two.wall, {"parent": two.parent / one.wall} if name == "ours" else {}
            show(
                "cores",
                commit=name,
                queries=len(added),
                one=one.wall,
                two=two.wall,
                ratio=ratio,
                serial=2 / ratio - 1,
                **shares,
            )
        chains, excluded = self._test_chains(1, 700, 1000)
        one, two = (
            self.commits["ours"].thread(_named(chains), "chains", "--exclude", excluded, threads=n).wall for n in (1, 2)
        )
        show("cores, one query from start to exit", length=len(chains[0]), one=one, two=two, ratio=one / two)

    def one(self, count: int) -> None:
        """One query of 150 residues against chains/, with its model, from start to exit on one core."""
        chains, excluded = self._test_chains(count, 150, 150)
        runs = {
            name: [commit.thread(_named([chain]), "chains", "--exclude", excluded).wall for chain in chains]
            for name, commit in self.commits.items()
        }
        self._show("one", _named(chains), {name: np.mean(own) for name, own in runs.items()})


def _row(text: str) -> tuple[str, int]:
    name, _, count = text.partition("=")
    if name not in QUERIES or (number := int(count or QUERIES[name])) < 1:
        raise ValueError(text)
    return name, number


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument(
        "--earlier", type=Path, metavar="CHECKOUT", help="another commit. Its libraries go to WORK/earlier"
    )
    command.add_argument("--templates", type=int, default=70_000, help="the size of the large library")
    usual = " ".join(f"{name}={count}" for name, count in QUERIES.items())
    command.add_argument("--rows", nargs="+", type=_row, default=QUERIES.items(), metavar="ROW[=QUERIES]", help=usual)
    arguments = command.parse_args()
    for key, value in vars(arguments).items():
        setattr(arguments, key, value.absolute() if isinstance(value, Path) else value)
    table = Table(arguments)
    for row, number in arguments.rows:
        getattr(table, row)(number)
