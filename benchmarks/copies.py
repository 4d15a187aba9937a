"""Libraries of any size, from shaken copies of a real one. They are good for timing only."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from shared import Bench

from discover_core import Chain
from discover_core.formats.files import staged, write_text
from discover_core.library.columns import Columns
from discover_core.library.index import index_name
from discover_core.library.packing import FORMAT, pack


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

    def stored(n: int) -> dict[str, bytes]:
        """A fifth of the letters are drawn anew, since a search takes nearly identical templates as one."""
        letters = np.frombuffer(packed[n % len(library)]["letters.bin"], np.uint8)
        drawn = random.integers(0, 100, len(letters), np.uint8)
        letters = np.where((drawn < 20) & (n >= len(library)), drawn, letters)
        return packed[n % len(library)] | {"names.txt": b"copy%d\n" % n, "letters.bin": letters.tobytes()}

    with staged(folder) as draft:
        Columns(draft).append(((1, stored(n)) for n in range(count)), format=FORMAT)
        Columns(draft / index_name(bench.options.bundle)).append((1, indexed(n)) for n in range(count))
    return folder


def queries(bench: Bench, length: int, number: int) -> list[Chain]:
    """The real chains that have this length, or are cut to it with the least loss. Only their sequences are cut."""
    longer = np.flatnonzero(bench.library.lengths >= length)
    chains = map(bench.library.chain, longer[np.argsort(bench.library.lengths[longer], kind="stable")[:number]])
    return [replace(chain, sequence=chain.sequence[:length]) for chain in chains]


def own_copies(bench: Bench, chains: list[Chain], count: int) -> Path:
    """An exclusion list that keeps each query from finding itself, which would spare it the search for domains."""
    path, library = bench.work / "own-copies.txt", bench.library
    rows = [f"{one.name}\tcopy{n}\n" for one in chains for n in range(library.places[one.name], count, len(library))]
    write_text(path, "".join(rows))
    return path
