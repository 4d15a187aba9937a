"""HHsearch and HHblits at their best: one core, default options, one iteration, and real profiles for nothing.

HHblits is HHsearch behind a prefilter, which reads each template as a string of column states. Run as a script, this
checks that HHblits finds the test queries' relatives as HHsearch does, and that its prefilter saves time.
"""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from shared import Bench, parser, show, timed

from discover_core import Chain
from discover_core.alphabet import AMINO_ACIDS
from discover_core.arrays import Floats
from discover_core.benchmark import hhsuite
from discover_core.benchmark.baselines import make_database
from discover_core.formats.files import staged
from discover_core.formats.labels import FAMILY, FOLD

OPTIONS = {"hhsearch": "-cpu 1", "hhblits": "-cpu 1 -n 1"}
STATES = Path("/usr/share/hhsuite/data/cs219.lib")
"""Where Debian's hhsuite-data has the 219 column states."""


def _state_costs() -> Floats:
    """(20, 219): minus the log of each amino acid's probability in each state."""
    lines = STATES.read_text().splitlines()
    tables = [(line, lines[at + 1]) for at, line in enumerate(lines) if line.startswith("PROBS")]
    states = [dict(zip(letters.split(), costs.split(), strict=True)) for letters, costs in tables]
    return np.array([[state[letter] for state in states] for letter in AMINO_ACIDS], np.float32)


def database(bench: Bench) -> Path:
    """The library's real profiles as HMMs, and each column's nearest state by relative entropy."""
    folder = bench.work / f"hhsuite-{bench.profiles.parent.name}"
    if not folder.exists():
        with staged(folder) as draft:
            make_database("hhsearch", bench.library.folder, bench.options.bundle, bench.profiles, draft)
            costs = _state_costs()
            profiles = (np.load(bench.profiles / f"{name}.npz")["profile"] for name in bench.library.names)
            hhsuite.write_part(
                "cs219", ((one @ costs).argmin(axis=1).astype("u1").tobytes() for one in profiles), draft
            )
    return folder


def database_of_copies(bench: Bench, count: int) -> Path:
    """The templates of `copies.copies`: an index that lists the real ones again and again."""
    source, folder = database(bench), bench.work / f"hhsuite-copies-{count}"
    if not folder.exists():
        with staged(folder) as draft:
            draft.mkdir()
            for part in ("hhm", "a3m", "cs219"):
                (draft / f"db_{part}.ffdata").symlink_to((source / f"db_{part}.ffdata").absolute())
                places = dict(line.split("\t", 1) for line in (source / f"db_{part}.ffindex").read_text().splitlines())
                lines = sorted(f"s{n}\t{places[f's{n % len(places)}']}\n" for n in range(count))
                (draft / f"db_{part}.ffindex").write_text("".join(lines))
    return folder


def search(program: str, bench: Bench, query: Chain, folder: Path) -> tuple[list[int], float]:
    """The templates in a peer's order, and its seconds from start to exit, given a library chain's real profile.

    A chain whose sequence was cut gets our predicted profile. Each gets our predicted secondary structure.
    """
    writer = hhsuite.HmmWriter(bench.profiles if len(query.sequence) == len(query.backbone) else None, [query.name])
    model = writer.of_query(query.name, query.sequence, bench.predict(query.sequence).windows)
    order, seconds = timed(lambda: hhsuite.search(model, folder, OPTIONS[program], program))
    place, size = bench.library.places[query.name], (folder / "db_hhm.ffindex").read_bytes().count(b"\n")
    assert order, f"{program} found nothing"
    assert place in order or place >= size, f"{program} did not find the query itself"
    return order, seconds


def peer_seconds(
    bench: Bench, queries: list[Chain], folder: Path, programs: Collection[str] = OPTIONS
) -> dict[str, float]:
    """Each peer's mean time. They take turns."""
    seconds = [[search(program, bench, query, folder)[1] for program in programs] for query in queries]
    return dict(zip(programs, np.mean(seconds, axis=0), strict=True))


def ratios(ours: float, theirs: dict[str, float]) -> dict[str, float]:
    """How many times as fast as each of the others we are."""
    return {f"times_{name}": seconds / ours for name, seconds in theirs.items()}


def relatives_found(bench: Bench, every: int) -> None:
    """The templates of the query's family, and of the rest of its superfamily, before the first of another fold."""
    names = list(dict.fromkeys(name for name, _ in bench.queries))[::every]
    rows: dict[str, list[tuple[float, ...]]] = {program: [] for program in OPTIONS}
    for name in names:
        query, levels = bench.library.chain(bench.library.places[name]), bench.shared_levels(name, bench.library.names)
        for program, own in rows.items():
            order, seconds = search(program, bench, query, database(bench))
            leading = levels[order][np.minimum.accumulate(levels[order]) >= FOLD]
            own.append(((leading == FAMILY).sum(), (leading == FAMILY - 1).sum(), seconds))
    for program, own in rows.items():
        family, superfamily, seconds = np.sum(own, axis=0)
        show(program, queries=len(names), family=family, superfamily=superfamily, seconds_each=seconds / len(names))


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--every", type=int, default=10, help="take every Nth test query")
    arguments = command.parse_args()
    relatives_found(Bench(arguments), arguments.every)
