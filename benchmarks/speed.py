"""Both stages beside their baselines, and indexing, on one core in one run. Needs hhsearch on the PATH."""

import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numba
import numpy as np
from shared import Bench, parser, show, timed

from discover_core import Chain, Options, build_library
from discover_core.alphabet import AMINO_ACIDS, BACKGROUND
from discover_core.features.hardware import serial_libraries
from discover_core.features.query import QueryFeatures
from discover_core.features.template import TemplateFeatures
from discover_core.search.equation6 import Equation6
from discover_core.search.stage1 import shortlist
from discover_core.settings import METHODS

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import naive


def hmm(bench: Bench, name: str, sequence: str) -> bytes:
    """An HH-suite model with the domain's real profile, and the same transitions everywhere."""

    def costs(frequencies: np.ndarray) -> str:
        return "\t".join(f"{-1000 * np.log2(p):.0f}" if p > 1e-4 else "*" for p in frequencies)

    profile = np.load(bench.data / "scope40" / "features" / f"{name}.npz")["profile"]
    moves = f"       {costs(np.array([0.96, 0.02, 0.02, 0.5, 0.5, 0.5, 0.5]))}\t8000\t1000\t1000\n"
    head = (
        f"HHsearch 1.5\nNAME  {name}\nLENG  {len(sequence)} match states, "
        f"{len(sequence)} columns in multiple alignment\n"
        f"NEFF  8.0\nSEQ\n>{name}\n{sequence}\n#\nNULL   {costs(BACKGROUND)}\nHMM    {' '.join(AMINO_ACIDS)}\n"
        "       M->M\tM->I\tM->D\tI->M\tI->I\tD->M\tD->D\tNeff\tNeff_I\tNeff_D\n       0\t*\t*\t0\t*\t0\t*\t*\t*\t*\n"
    )
    rows = (f"{a} {n}\t{costs(p)}\t{n}\n{moves}\n" for n, (a, p) in enumerate(zip(sequence, profile, strict=True), 1))
    return f"{head}{''.join(rows)}//\n".encode()


def hhsearch_database(bench: Bench) -> Path:
    """HHsearch reads the models, and wants the other two parts only to exist."""
    prefix, library = bench.work / "hhsearch", bench.library
    if not Path(f"{prefix}_hhm.ffindex").exists():
        sequences = {name: library.chain(at).sequence for at, name in enumerate(library.names)}
        for part in ("a3m", "cs219", "hhm"):
            index = []
            with open(f"{prefix}_{part}.ffdata", "wb") as data:
                for name, sequence in sorted(sequences.items()):
                    entry = hmm(bench, name, sequence) if part == "hhm" else f">{name}\n{sequence}\n".encode()
                    index.append(f"{name}\t{data.tell()}\t{data.write(entry + bytes(1))}\n")
            Path(f"{prefix}_{part}.ffindex").write_text("".join(index))
    return prefix


def nearest(bench: Bench, length: int, count: int) -> list[int]:
    """The templates closest to this length."""
    return np.argsort(np.abs(bench.library.lengths - length), kind="stable")[:count].tolist()


def stage1(bench: Bench) -> None:
    """The whole library, for queries of three lengths."""
    database, everything = hhsearch_database(bench), np.arange(len(bench.library))
    for length in (60, 150, 400):
        query = bench.library.chain(nearest(bench, length, 1)[0])
        features, model, report = bench.features(query.sequence), bench.work / "query.hhm", bench.work / "query.hhr"
        model.write_bytes(hmm(bench, query.name, query.sequence))
        command = ["hhsearch", "-i", model, "-d", database, "-o", report, "-cpu", "1"]
        peer = timed(lambda command=command: subprocess.run(command, check=True, capture_output=True))[1]
        assert f"  1 {query.name}" in report.read_text(), "HHsearch did not find the query itself"
        for name, settings in METHODS.items():
            ours = np.median(
                [timed(lambda f=features, s=settings: shortlist(f, bench.library, everything, s))[1] for _ in range(3)]
            )
            cells = len(query) * bench.library.lengths.sum()
            show(
                "stage 1",
                method=name,
                length=len(query),
                seconds=ours,
                ns_per_cell=1e9 * ours / cells,
                hhsearch=peer,
                ratio=peer / ours,
            )


def _peak_memory(features: QueryFeatures, chain: Chain, template: TemplateFeatures) -> tuple[float, float]:
    seconds = timed(lambda: Equation6(features, METHODS["paper"]).align(chain, template))[1]
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return seconds, int(peak.split()[1]) / 1024


def stage2(bench: Bench) -> None:
    """The full grid against the tests' direct transcription, compiled."""
    for name in ("align", "equation_6", "partners_of", "compare_rows", "votes", "double_dp"):
        setattr(naive, name, numba.njit(getattr(naive, name), error_model="numpy"))
    library, (query, *others) = bench.library, nearest(bench, 150, 21)
    features = bench.features(library.chain(query).sequence)
    templates = [(library.chain(at), library.features_of(at)) for at in others]
    aligner, inputs = Equation6(features, METHODS["paper"]), naive.double_dp_inputs(features, *templates[0])
    aligner.align(*templates[0])
    naive.double_dp(*inputs, 1)
    (direct_score, _), direct = timed(lambda: naive.double_dp(*inputs, 20))
    runs = [timed(lambda: aligner.align(*templates[0])) for _ in range(5)]
    ours = np.median([seconds for _, seconds in runs])
    show(
        "stage 2, 150 x 150",
        method="paper",
        seconds=ours,
        direct=direct,
        ratio=direct / ours,
        score=runs[0][0][0],
        direct_score=direct_score,
    )

    best = bench.threader.shortlist(features, np.array(others))
    seconds = min(timed(lambda: bench.threader.rank(features, best))[1] for _ in range(3))
    show(
        "stage 2, 150 x 150, with the query's set-up over 20 templates",
        method="discover",
        seconds=seconds / len(others),
    )

    query, other = nearest(bench, 600, 2)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        job = pool.submit(
            _peak_memory,
            bench.features(library.chain(query).sequence),
            library.chain(other),
            library.features_of(other),
        )
        show(
            "stage 2, large",
            lengths=library.lengths[[query, other]].tolist(),
            **dict(zip(("seconds", "process_mb"), job.result(), strict=True)),
        )


def indexing(bench: Bench) -> None:
    """From PDB files to a finished library."""
    files = sorted((bench.data / "scope40" / "pdb").iterdir())[::4]
    with tempfile.TemporaryDirectory() as folder:
        report, seconds = timed(lambda: build_library(files, Path(folder, "library"), Options(threads=1)))
    size = sum(file.stat().st_size for file in Path(str(bench.options.library)).rglob("*.*"))
    show(
        "indexing",
        structures=report.added,
        per_second=report.added / seconds,
        bytes_per_residue=size / bench.library.lengths.sum(),
    )


if __name__ == "__main__":
    with serial_libraries():
        scope = Bench(parser(__doc__).parse_args())
        for part in (stage1, stage2, indexing):
            part(scope)
