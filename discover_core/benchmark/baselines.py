"""Other methods' templates and alignments, in the form that our builder takes."""

import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from discover_core.arrays import Array
from discover_core.benchmark import hhsuite
from discover_core.benchmark.programs import run_program, write_sequences
from discover_core.benchmark.shard import Record, Shard, allowed_by, load, store_hit
from discover_core.benchmark.stages import RANKED, Features, load_scans, stage1_order
from discover_core.benchmark.targets import native_of
from discover_core.errors import DiscoverError
from discover_core.formats.fasta import read_records
from discover_core.formats.files import staged
from discover_core.formats.inputs import files_by_stem
from discover_core.formats.targets import IN_LIBRARY, Target
from discover_core.library.index import Library
from discover_core.networks.bundle import Bundle
from discover_core.pairing import fit_alignment, pair_residues
from discover_core.records import Alignment, Hit

_TRUST, _QUALITY = 0.9, 0.7
"""Our judge has no say in another method's model: all pairs are equally reliable, and all templates equally good."""

Answer = tuple[list[int], Array, float]
"""The allowed templates in the method's order, the pairs with the first, and any seconds that were spent before."""


def make_database(program: str, folder: Path, models: Bundle, profiles: Path | None, out: Path) -> None:
    """The library in a program's own form."""
    library = Library(folder, models)
    with staged(out) as draft:
        if program == "hhsearch":
            writer = hhsuite.Models(profiles)
            hhsuite.write_database(
                (writer.of_template(library, at) for at in range(len(library))), library.sequences(), draft
            )
        else:
            write_sequences(draft / "templates.fasta", library.sequences())
            run_program(draft, "mmseqs createdb templates.fasta db --dbtype 1")


@dataclass
class Baselines:
    """Each method gives a function from a target and its allowed templates to its answer."""

    shard: Shard
    library: Library
    features: Features
    sources: list[Path]
    shortlist: int
    profiles: Path | None

    def hhsearch(self) -> Callable[[Target, set[int]], Answer]:
        """Its ranking needs no realignment, so only the first template is realigned."""
        writer, locks = hhsuite.Models(self.profiles), defaultdict[str, threading.Lock](threading.Lock)
        searched: dict[str, tuple[list[int], float]] = {}

        def answer(target: Target, allowed: set[int]) -> Answer:
            name = (
                target.native.removeprefix(IN_LIBRARY)
                if target.native.startswith(IN_LIBRARY) and not target.decoy
                else target.name
            )
            predicted = [window.features for window in self.features.load(target, share=1)]
            query, start = writer.of_query(name, target.sequence, predicted), time.perf_counter()
            if len(allowed) == 1:
                return [*allowed], hhsuite.align(query, writer.of_template(self.library, *allowed)), 0
            with locks[query]:
                if query not in searched:
                    options = f"-cpu 1 -norealign -alt 1 -p 0 -E 1e9 -Z {RANKED} -z {RANKED} -B 1 -b 1"
                    searched[query] = hhsuite.search(query, self.sources[0], options), time.perf_counter() - start
            order, owed = (
                [at for at in searched[query][0] if at in allowed],
                searched[query][1] + start - time.perf_counter(),
            )
            return (
                order,
                hhsuite.align(query, writer.of_template(self.library, order[0])) if order else np.zeros(0),
                owed,
            )

        return answer

    def mmseqs(self) -> Callable[[Target, set[int]], Answer]:
        """Three iterations at its highest sensitivity, for the whole shard at once."""
        sequences = list(dict.fromkeys(target.sequence for target in self.shard.targets if not target.problem))
        found, start = defaultdict[str, list[tuple[Any, ...]]](list), time.perf_counter()
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "database").symlink_to(self.sources[0].absolute())
            write_sequences(folder / "queries.fasta", sequences or ["X"])
            run_program(
                folder,
                "mmseqs easy-search queries.fasta database/db out work -s 7.5 --num-iterations 3 -e 10000"
                f" --max-seqs 500 --threads {self.shard.threads}"
                " --format-output query,target,evalue,qstart,tstart,qaln,taln",
            )
            for query, template, evalue, *rest in map(str.split, (folder / "out").read_text().splitlines()):
                found[sequences[int(query[1:])]].append((float(evalue), int(template[1:]), *rest))
        each = (time.perf_counter() - start) / max(len(sequences), 1)

        def answer(target: Target, allowed: set[int]) -> Answer:
            rows = sorted(row for row in found[target.sequence] if row[1] in allowed)
            pairs = Alignment.from_rows(*rows[0][4:]).pairs + np.array(rows[0][2:4], int) - 1 if rows else np.zeros(0)
            return list(dict.fromkeys(row[1] for row in rows)), pairs, each

        return answer

    def oracle(self) -> Callable[[Target, set[int]], Answer]:
        """TM-align with the native, over stage 1's shortlist. It is a ceiling, and no prediction."""
        from discover_core.evaluation.tm_align import tm_align

        shortlists = load_scans(self.sources)

        def answer(target: Target, _: set[int]) -> Answer:
            native, best = native_of(target, self.library), stage1_order(shortlists[target.name], self.shortlist)
            aligned = {at: tm_align(native, self.library.chain(at), close=False) for at in best}
            order = sorted(aligned, key=lambda at: -aligned[at][1])
            in_native = pair_residues(target.sequence, native)
            return order, in_native.then(aligned[order[0]][0]).pairs if order else np.zeros(0), 0

        return answer

    def folder(self) -> Callable[[Target, set[int]], Answer]:
        """Two-row aligned FASTA files that are named after the targets. The second header is the template's id."""
        files = files_by_stem(self.sources[0])

        def answer(target: Target, allowed: set[int]) -> Answer:
            if not (paths := files.get(target.name.casefold())):
                return [], np.zeros(0), 0
            name = read_records(paths[0])[-1][0].split()[0]
            if (at := self.library.places.get(name, -1)) not in allowed:
                raise DiscoverError(f"{paths[0]}: the template {name} is excluded, or is not in the library")
            return [at], fit_alignment(paths[0], target.sequence, self.library.chain(at)).pairs, 0

        return answer

    def run(self, program: str, excluded: Path, out: Path) -> None:
        """Write one hit for each target, and the order of the others."""
        answer, exclusions = getattr(self, program)(), load(excluded)

        def work(target: Target, _: int) -> Record:
            start = time.perf_counter()
            order, pairs, owed = answer(target, set(allowed_by(exclusions[target.name], self.library).tolist()))
            hits = []
            if order and len(pairs):
                chain, expected = self.library.chain(order[0]), _QUALITY * len(pairs) / len(target.sequence)
                alignment = Alignment(target.sequence, chain.sequence, pairs)
                hits = [
                    store_hit(Hit(chain, alignment, 0, 0, np.inf, expected, np.full(len(pairs), _TRUST)), self.library)
                ]
            return {"hits": hits, "order": order, "seconds": time.perf_counter() - start + owed}

        self.shard.run(work, out, self.features.records, exclusions)
