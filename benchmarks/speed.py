"""Both stages beside their baselines, and indexing, on one core in one run. Needs HH-suite on the PATH."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numba
import numpy as np
from peers import database, peer_seconds, ratios
from shared import Bench, in_new_process, parser, scan, show, timed

from discover_core import Chain, Options, build_library, stages
from discover_core.features.query import QueryFeatures
from discover_core.features.template import TemplateFeatures
from discover_core.methods.paper import DoubleDynamicAlign
from discover_core.methods.paper.equation6 import Equation6
from discover_core.networks.hardware import serial_libraries

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import naive


def stage1(bench: Bench) -> None:
    """The whole library, for queries of three lengths."""
    folder, everything = database(bench), np.arange(len(bench.library))
    peer_seconds(bench, [bench.library.chain(0)], folder)  # This brings their files into the system's cache.
    for length in (60, 150, 400):
        query = bench.library.chain(bench.nearest(length, 1)[0])
        prediction, peers = bench.predict(query.sequence), peer_seconds(bench, [query], folder)
        for method in ("discover", "paper"):
            shortlist = partial(scan, bench.variant(method=method), prediction, everything)
            ours = np.median([timed(shortlist)[1] for _ in range(3)])
            per_cell = 1e9 * ours / len(query) / bench.library.lengths.sum()
            show(
                "stage 1",
                method=method,
                length=length,
                seconds=ours,
                ns_per_cell=per_cell,
                **peers,
                **ratios(ours, peers),
            )


def _full_grid(features: QueryFeatures, chain: Chain, template: TemplateFeatures) -> None:
    Equation6(features, DoubleDynamicAlign()).align(chain, template)


def stage2(bench: Bench) -> None:
    """The full grid against the tests' direct transcription, compiled."""
    for name in ("align", "equation_6", "partners_of", "compare_rows", "votes", "double_dp"):
        setattr(naive, name, numba.njit(getattr(naive, name), error_model="numpy"))
    library, (query, *others) = bench.library, bench.nearest(150, 21)
    features = bench.features(library.chain(query).sequence)
    templates = [(library.chain(at), library.features_of(at)) for at in others]
    aligner, inputs = Equation6(features, DoubleDynamicAlign()), naive.double_dp_inputs(features, *templates[0])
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
        score=runs[0][0].score,
        direct_score=direct_score,
    )

    prediction, context = bench.predict(features.sequence), (library, bench.run.method, bench.run.bundle)
    best = [scan(bench.run, prediction, np.array(others))]
    seconds = min(timed(lambda: stages.align(prediction, best, *context))[1] for _ in range(3))
    show(
        "stage 2, 150 x 150, with the query's set-up over 20 templates",
        method="discover",
        seconds=seconds / len(others),
    )

    query, other = bench.nearest(600, 2)
    inputs = bench.features(library.chain(query).sequence), library.chain(other), library.features_of(other)
    show("stage 2, large", lengths=library.lengths[[query, other]].tolist(), **in_new_process(_full_grid, *inputs))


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
