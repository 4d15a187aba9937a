"""A library of millions: the time to open it, a search's memory, and whether remote hits stay confident.

It is scope40 and short pieces of the training chains, since whole chains would take 70 GB. The queries are of the
validation folds, which no training chain is known to share.
"""

import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scale import with_memory
from shared import Bench, in_new_process, parser, show, status_megabytes, timed

from discover_core import Options, thread
from discover_core.formats.files import staged, write_text
from discover_core.formats.labels import FAMILY, FOLD
from discover_core.formats.tables import read_table
from discover_core.library.columns import Block, Columns
from discover_core.library.index import INDEX_FILES, Library, index_name
from discover_core.library.merge import write_merged
from discover_core.library.packing import DETAILS
from discover_core.records import CONFIDENT

AT_ONCE = 20_000


def pieces(chains: Bench, count: int, length: int) -> Iterator[tuple[Block, Block]]:
    """Stretches of about this length, as blocks of a library and of its index. Shaken letters make them no copies."""
    library, random = chains.library, np.random.default_rng(0)
    rows = read_table(chains.data / "labels/chains_split.tsv", ["id", "split"])
    train = np.array([library.places[row["id"]] for row in rows if row["split"] == "train"])
    train = train[library.lengths[train] >= 1.5 * length]
    for first in range(0, count, AT_ONCE):
        size = min(AT_ONCE, count - first)
        sources = random.choice(train, size, p=library.lengths[train] / library.lengths[train].sum())
        lengths = random.integers(length // 2, length * 3 // 2 + 1, size)
        starts = library.starts[sources] + random.integers(0, library.lengths[sources] - lengths + 1)
        residues = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
        drawn = random.integers(0, 100, len(residues), np.uint8)
        widths = {"backbone.bin": 24, "numbers.bin": 4, "insertion_codes.bin": 1, "chi.bin": 4}
        stored = {name: library.columns.map(name, "u1", width)[residues].tobytes() for name, width in widths.items()}
        stored |= {
            "names.txt": b"".join(b"AF-A0A%07d-F1-model_v4\n" % n for n in range(first, first + size)),
            "notes.txt": b"A\tUncharacterized protein\n" * size,
            DETAILS: b'{"molecule":"Uncharacterized protein","predicted":true}\n' * size,
            "templates.bin": np.column_stack([lengths, np.zeros((size, 4))]).astype("<i4").tobytes(),
            "letters.bin": np.where(drawn < 20, drawn, library.letters[residues]).tobytes(),
            "given.bin": bytes(8 * size),
        }
        yield (
            (size, stored),
            (size, {name: x[residues].tobytes() for name, x in zip(INDEX_FILES, library.features, strict=True)}),
        )


def make(arguments: Namespace, folder: Path) -> None:
    """Without running the template network."""
    scope, chains, count, length = Bench(arguments), Bench(arguments, "chains"), arguments.templates, arguments.length
    bundle, own = scope.options.bundle, scope.library
    with staged(folder) as draft:
        columns, index = (
            write_merged([(own, np.ones(len(own), bool))], draft, bundle, []),
            Columns(draft / index_name(bundle)),
        )
        for stored, indexed in pieces(chains, count - len(own), length):
            columns.append([stored])
            index.append([indexed])
        show("grouping copies", seconds=timed(Library(draft, bundle).group_copies)[1])


def search(scope: Bench, folder: Path, names: list[str]) -> None:
    """Each query without its family. A hit is right if it has the query's fold."""
    lines = [
        f"{name}\t{scope.library.names[at]}\n"
        for name in names
        for at in np.flatnonzero(scope.shared_levels(name, scope.library.names) >= FAMILY)
    ]
    write_text(scope.work / "families.txt", "".join(lines))
    options = Options(
        **vars(scope.options) | {"library": folder, "exclude": scope.work / "families.txt", "model": False}
    )
    results, start = [], time.process_time()
    _, memory = with_memory(
        lambda: results.extend(thread({name: scope.native(name).sequence for name in names}, options))
    )
    tops = [
        (scope.shared_levels(one.query.name, [one.hits[0].template.name])[0] >= FOLD, one.hits[0]) for one in results
    ]
    show(
        folder.name,
        queries=len(names),
        mean_length=np.mean([len(one.query.sequence) for one in results]),
        cpu_seconds_each=(time.process_time() - start) / len(names),
        private_mb=memory,
        right=sum(right for right, _ in tops),
        right_and_confident=sum(right and hit.confident for right, hit in tops),
        right_and_probable=sum(right and hit.probability >= CONFIDENT for right, hit in tops),
        wrong_and_probable=sum(not right and hit.probability >= CONFIDENT for right, hit in tops),
        wrong_and_confident=sum(not right and hit.confident for right, hit in tops),
    )


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--templates", type=int, default=2_300_000)
    command.add_argument("--length", type=int, default=50)
    command.add_argument("--queries", type=int, default=24)
    arguments = command.parse_args()
    scope, folder = Bench(arguments), arguments.work / f"pieces-{arguments.templates}"
    if not folder.exists():
        in_new_process(make, arguments, folder)
    before = status_megabytes("RssAnon")
    library, seconds = timed(lambda: Library(folder, scope.options.bundle))
    show(
        "opening",
        templates=len(library),
        residues=library.lengths.sum(),
        seconds=seconds,
        private_mb=status_megabytes("RssAnon") - before,
    )
    show("first template", seconds=timed(lambda: library.chain(len(library) - 1))[1])
    rows = read_table(arguments.labels.with_name("scope40_queries.tsv"), ["id", "split", "set"])
    hard = [row["id"] for row in rows if (row["split"], row["set"]) == ("valid", "hard")]
    for searched in (scope.library.folder, folder):
        search(scope, searched, hard[:: len(hard) // arguments.queries][: arguments.queries])
