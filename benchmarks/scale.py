"""Large libraries through the API, beside HHsearch and HHblits on one core."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from copies import copies, own_copies, queries
from peers import database_of_copies, peer_seconds
from shared import Bench, parser, scan, show, status_megabytes, timed

from discover_core import Options, thread
from discover_core.networks.hardware import serial_libraries


def with_memory(work: Callable[[], object]) -> tuple[float, float]:
    """The seconds, and the process's most private memory meanwhile: what is resident, without the mapped files."""
    sizes, done = [], threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            sizes.append(status_megabytes("RssAnon"))

    threading.Thread(target=watch, daemon=True).start()
    seconds = timed(work)[1]
    done.set()
    return seconds, max(sizes)


def in_a_batch(sequences: dict[str, str], options: Options) -> tuple[float, float]:
    """Seconds for each query, and private memory. The language model is loaded already, as late in a large batch."""
    results = thread(sequences, options)
    found: list[bool] = []
    seconds, memory = with_memory(lambda: found.extend(bool(result.hits) for result in results))
    assert all(found)
    return seconds / len(sequences), memory


def warm_up(bench: Bench, count: int) -> None:
    """Load the compiled kernels, and bring the library into the system's cache."""
    in_a_batch({"warm": queries(bench, 60, 1)[0].sequence}, replace(bench.options, library=copies(bench, count)))


def stage_1(bench: Bench, library: Path, sequence: str, **settings: object) -> float:
    """The seconds for all of a query's windows, from their features."""
    run, prediction = bench.variant(library=library, settings=settings), bench.predict(sequence)
    everything = np.arange(len(run.library))
    repeats = 3 if len(sequence) * len(everything) < 5e7 else 1
    scan(run, prediction, everything[:100])  # This loads the kernels.
    return np.median([timed(partial(scan, run, prediction, everything))[1] for _ in range(repeats)])


def at_scale(bench: Bench, count: int, length: int, most_cells: float) -> None:
    """HHsearch and the exhaustive scan are left out where they would score more than `most_cells`."""
    library, chains = copies(bench, count), queries(bench, length, int(np.clip(2000 // length, 1, 8)))
    options = replace(bench.options, library=library, exclude=own_copies(bench, chains, count), threads=1)
    sequences, seconds = {chain.name: chain.sequence for chain in chains}, {}
    seconds["aligned"], memory = in_a_batch(sequences, replace(options, model=False))
    seconds["modelled"], with_model = in_a_batch(sequences, options)
    seconds["stage_1"] = stage_1(bench, library, chains[0].sequence)
    if affordable := length * count * bench.library.lengths.mean() <= most_cells:
        seconds["exhaustive"] = stage_1(bench, library, chains[0].sequence, prefilter="off")
    folder = database_of_copies(bench, count)
    peers = peer_seconds(bench, chains, folder, ["hhblits"])  # Its time depends on the size of the query's family.
    peers |= peer_seconds(bench, chains[:1], folder, ["hhsearch"]) if affordable else {}
    times = {f"times_{peer}": {name: peers[peer] / ours for name, ours in seconds.items()} for peer in peers}
    show("scale", templates=count, length=length, **seconds, **peers, **times, private_mb=max(memory, with_model))


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--templates", type=int, nargs="+", default=[3000, 70_000, 700_000])
    command.add_argument("--lengths", type=int, nargs="*", default=[60, 150, 400, 1500])
    command.add_argument("--most-cells", type=float, default=2.5e10)
    arguments = command.parse_args()
    with serial_libraries():
        real = Bench(arguments, "chains")
        real.predict("MKVLA")
        show("the language model", private_mb=status_megabytes("RssAnon"))
        for size in arguments.templates:
            warm_up(real, size)
            for residues in arguments.lengths:
                at_scale(real, size, residues, arguments.most_cells)
