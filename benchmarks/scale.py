"""Large libraries beside HHsearch, on one core. They are shaken copies of chains/, good for timing only."""

import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
from shared import Bench, parser, show, timed

from discover_core.features.hardware import serial_libraries
from discover_core.features.supplied import Supplier
from discover_core.formats.files import staged
from discover_core.library.columns import Columns
from discover_core.library.store import FORMAT, pack
from discover_core.records import Query
from discover_core.search.exclude import Excluder
from discover_core.threader import Threader


def copies(bench: Bench, count: int) -> Path:
    """A library of so many templates, written without running the template network again."""
    library, folder, random = bench.library, bench.work / f"copies-{count}", np.random.default_rng(0)
    if folder.exists():
        return folder
    packed = [pack(library.chain(at)) for at in range(min(count, len(library)))]
    noise = random.integers(-6, 7, (20_000, 64), np.int8)

    def indexed(n: int) -> dict[str, bytes]:
        vectors, profiles, traits = library.features_of(n % len(library))
        shaken = vectors.clip(-120, 120) + noise[n % 10_000 :][: len(vectors)] * (n >= len(library))
        return {"vectors.bin": shaken.tobytes(), "profiles.bin": profiles.tobytes(), "traits.bin": traits.tobytes()}

    with staged(folder) as draft:
        rows = (packed[n % len(library)] | {"names.txt": b"copy%d\n" % n} for n in range(count))
        Columns(draft).append(rows, format=FORMAT, skipped=[])
        Columns(draft / f"index-{bench.options.models.fingerprint('template')}").append(map(indexed, range(count)))
    return folder


def hhsearch_copies(bench: Bench, count: int) -> Path:
    """The same templates for HHsearch: an index that lists its models again and again."""
    source, folder = bench.hhsearch_database(), bench.work / f"hhsearch-copies-{count}"
    if not folder.exists():
        with staged(folder) as draft:
            draft.mkdir()
            for part in ("hhm", "a3m", "cs219"):
                (draft / f"db_{part}.ffdata").symlink_to((source / f"db_{part}.ffdata").absolute())
                places = dict(line.split("\t", 1) for line in (source / f"db_{part}.ffindex").read_text().splitlines())
                lines = sorted(f"s{n}\t{places[f's{n % len(places)}']}\n" for n in range(count))
                (draft / f"db_{part}.ffindex").write_text("".join(lines))
    return folder


def private_megabytes() -> float:
    """Resident memory without the mapped files."""
    return int(Path("/proc/self/status").read_text().partition("RssAnon:")[2].split()[0]) / 1024


def in_a_batch(threader: Threader, queries: list[Query]) -> tuple[float, float]:
    """Seconds for each query from its sequence, and the most private memory that the batch added."""
    helpers = Excluder(threader.options, threader.library, []), Supplier({}, [])
    sizes, done = [private_megabytes()], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            sizes.append(private_megabytes())

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    for batch in threader.batches(queries):
        assert all(result.hits for result in threader.thread(batch, *helpers))
    done.set()
    return (time.perf_counter() - start) / len(queries), max(sizes) - sizes[0]


def at_scale(bench: Bench, count: int, lengths: list[int], peer_cells: float) -> None:
    """HHsearch is left out where it would score more than `peer_cells` cells."""
    folder, everything = copies(bench, count), np.arange(count)
    choices = {"exhaustive": {"settings": {"prefilter": 0}}, "aligned": {"model": False}, "modelled": {}}
    threaders = {name: bench.variant(library=folder, threads=1, **choice) for name, choice in choices.items()}
    for threader in threaders.values():
        threader.predict = bench.threader.predict
    for length in lengths:
        order = np.argsort(np.abs(bench.library.lengths[:count] - length), kind="stable")
        chains = [bench.library.chain(at) for at in order[: 4 if length <= 150 else 1]]
        queries, figures = [Query(chain.name, chain.sequence) for chain in chains], {}
        if length <= 1000:
            features = bench.features(chains[0].sequence)
            for name, key in (("exhaustive", "stage_1"), ("aligned", "prefiltered")):
                shortlist = partial(threaders[name].shortlist, features, everything)
                figures[key] = min(timed(shortlist)[1] for _ in range(2 if length <= 150 else 1))
        for name in ("aligned", "modelled"):
            figures[name], figures[f"{name}_mb"] = in_a_batch(threaders[name], queries)
        if length * threaders["aligned"].library.lengths.sum() < peer_cells:
            peer = bench.hhsearch(chains[0], hhsearch_copies(bench, count))
            figures |= {"hhsearch": peer} | {f"{key}_ratio": peer / v for key, v in figures.items() if "_mb" not in key}
        show("scale", templates=count, length=len(chains[0]), **figures)


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--templates", type=int, nargs="+", default=[3000, 70_000, 700_000])
    command.add_argument("--lengths", type=int, nargs="+", default=[60, 150, 400, 1500])
    command.add_argument("--peer-cells", type=float, default=1e10)
    arguments = command.parse_args()
    with serial_libraries():
        chains = Bench(arguments, "chains")
        warm = chains.variant(library=copies(chains, 3000))
        warm.predict = chains.threader.predict
        in_a_batch(warm, [Query("warm", chains.library.chain(0).sequence[:60])])
        for size in arguments.templates:
            at_scale(chains, size, arguments.lengths, arguments.peer_cells)
