"""Other programs' alignments as `Aligned` records, which go on through the same stages as ours."""

import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from discover_core.arrays import Ints
from discover_core.benchmark import hhsuite
from discover_core.benchmark.programs import run_program, write_sequences
from discover_core.benchmark.store import StageFolder
from discover_core.benchmark.targets import files_of, native_of, template_named
from discover_core.errors import DiscoverError
from discover_core.formats.fasta import read_records
from discover_core.formats.files import staged
from discover_core.formats.targets import IN_LIBRARY, Target
from discover_core.library.index import Library
from discover_core.networks.bundle import Bundle
from discover_core.pairing import fit_alignment, pair_residues
from discover_core.records import Alignment
from discover_core.records.stages import Aligned, AlignedTemplate, Candidates, Match, Prediction
from discover_core.search.scores import KEPT, best_of
from discover_core.windows import windows

_NO_PAIRS = np.zeros((0, 2), int)
Answer = tuple[Aligned, float]
"""With the target's share of the seconds that were spent for several targets at once."""
Program = Callable[..., Answer]
"""Answers a target, given the templates that it may use. HHsearch alone takes its prediction too."""


def _answer(order: list[int], pairs: Ints, shared_seconds: float = 0) -> Answer:
    """From the allowed templates in the program's order, and the pairs with the first."""
    first = (AlignedTemplate(order[0], Match(0, pairs)),) if order and len(pairs) else ()
    return Aligned((first,), np.array(order, int), from_elsewhere=True), shared_seconds


def _profile_id(target: Target) -> str:
    """A target that is a template of the library has that template's profile, unless it is a decoy."""
    is_template = target.native.startswith(IN_LIBRARY) and not target.decoy
    return target.native.removeprefix(IN_LIBRARY) if is_template else target.id


def make_database(program: str, folder: Path, models: Bundle, profiles: Path | None, out: Path) -> None:
    """The library in a program's own form."""
    library = Library(folder, models)
    with staged(out) as draft:
        if program == "hhsearch":
            writer = hhsuite.HmmWriter(profiles, library.names)
            hhsuite.write_database(
                (writer.of_template(library, at) for at in range(len(library))), library.sequences(), draft
            )
        else:
            write_sequences(draft / "templates.fasta", library.sequences())
            run_program(draft, "mmseqs createdb templates.fasta db --dbtype 1")


@dataclass
class Baselines:
    """Each method sets up one program for these targets. `sources` holds what it searches or reads."""

    targets: list[Target]
    library: Library
    sources: list[Path]
    shortlist: int
    profiles: Path | None
    threads: int

    def hhsearch(self) -> Program:
        """Its ranking needs no realignment, so only the first template is realigned."""
        proteins = {target.name: _profile_id(target) for target in self.targets}
        writer = hhsuite.HmmWriter(self.profiles, [*proteins.values(), *self.library.names])
        locks = defaultdict[str, threading.Lock](threading.Lock)
        searched: dict[str, tuple[list[int], float]] = {}

        def answer(target: Target, allowed: set[int], prediction: Prediction) -> Answer:
            query = writer.of_query(proteins[target.name], target.sequence, prediction.windows, target.inputs)
            start = time.perf_counter()
            if len(allowed) == 1:
                return _answer([*allowed], hhsuite.align(query, writer.of_template(self.library, *allowed)))
            with locks[query]:
                if query not in searched:
                    options = f"-cpu 1 -norealign -alt 1 -p 0 -E 1e9 -Z {KEPT} -z {KEPT} -B 1 -b 1"
                    searched[query] = hhsuite.search(query, self.sources[0], options), time.perf_counter() - start
            ranked, seconds = searched[query]
            order, saved = [at for at in ranked if at in allowed], seconds - (time.perf_counter() - start)
            pairs = hhsuite.align(query, writer.of_template(self.library, order[0])) if order else _NO_PAIRS
            return _answer(order, pairs, saved)

        return answer

    def mmseqs(self) -> Program:
        """Three iterations at its highest sensitivity, for the whole shard at once."""
        sequences = list(dict.fromkeys(target.sequence for target in self.targets if not target.problem))
        found, start = defaultdict[str, list[tuple[Any, ...]]](list), time.perf_counter()
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "database").symlink_to(self.sources[0].absolute())
            write_sequences(folder / "queries.fasta", sequences or ["X"])
            run_program(
                folder,
                "mmseqs easy-search queries.fasta database/db out work -s 7.5 --num-iterations 3 -e 10000"
                f" --max-seqs 500 --threads {self.threads}"
                " --format-output query,target,evalue,qstart,tstart,qaln,taln",
            )
            for query, template, evalue, *rest in map(str.split, (folder / "out").read_text().splitlines()):
                found[sequences[int(query[1:])]].append((float(evalue), int(template[1:]), *rest))
        each = (time.perf_counter() - start) / max(len(sequences), 1)

        def answer(target: Target, allowed: set[int]) -> Answer:
            rows = sorted(row for row in found[target.sequence] if row[1] in allowed)
            pairs = Alignment.from_rows(*rows[0][4:]).pairs + np.array(rows[0][2:4], int) - 1 if rows else _NO_PAIRS
            return _answer(list(dict.fromkeys(row[1] for row in rows)), pairs, each)

        return answer

    def oracle(self) -> Program:
        """TM-align with the native, over stage 1's shortlist. It is a ceiling, and no prediction."""
        from discover_core.evaluation.tm_align import tm_align

        def answer(target: Target, allowed: set[int]) -> Answer:
            found = [one for part in self.sources for one in StageFolder(part, Candidates).load(target.name)[0].windows]
            ranked = best_of(found, self.shortlist * len(windows(len(target.sequence)))).templates.tolist()
            native, best = native_of(target, self.library), list(dict.fromkeys(ranked))[: self.shortlist]
            aligned = {at: tm_align(native, self.library.chain(at), close=False) for at in best}
            order = sorted(aligned, key=lambda at: -aligned[at][1])
            in_native = pair_residues(target.sequence, native)
            return _answer(order, in_native.then(aligned[order[0]][0]).pairs if order else _NO_PAIRS)

        return answer

    def folder(self) -> Program:
        """Two-row aligned FASTA files that are named after the targets. The second header is the template's id."""
        files = files_of(self.targets, self.sources[0])

        def answer(target: Target, allowed: set[int]) -> Answer:
            if not (paths := files.get(target.name)):
                return _answer([], _NO_PAIRS)
            name = read_records(paths[0])[-1][0].split()[0]
            if (at := template_named(name, self.library)) not in allowed:
                raise DiscoverError(f"{paths[0]}: the template {name} is excluded")
            return _answer([at], fit_alignment(paths[0], target.sequence, self.library.chain(at)).pairs)

        return answer
