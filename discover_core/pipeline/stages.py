"""Our own method's stages over one shard. None of them looks at a native structure."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from time import perf_counter

import numpy as np

from discover_core.errors import DiscoverError
from discover_core.evaluation.soundness import soundness
from discover_core.features.blend import with_inputs
from discover_core.features.catalogue import digest
from discover_core.features.hardware import serial_libraries
from discover_core.features.query import QueryFeatures
from discover_core.features.supplied import read_inputs
from discover_core.formats.files import staged, write_text
from discover_core.formats.results import SUMMARY_COLUMNS
from discover_core.formats.tables import format_table
from discover_core.formats.targets import Target
from discover_core.geometry import Array
from discover_core.inputs import Inputs
from discover_core.pipeline.shard import RECORDS, Record, Shard, allowed_by, load, load_hit, store_hit
from discover_core.report.folder import SUMMARY, folder_names, write_result
from discover_core.search.shortlist import BATCH, Part, Scanned, best_of, is_prefiltered, rough_scores, scan, shortlist
from discover_core.threader import Threader

RANKED = 1000
"""How far down each ranking is kept, for sensitivity and recall."""


def _inputs(target: Target) -> Inputs:
    return read_inputs({"inputs": list(map(Path, target.inputs))} if target.inputs else {}, target.sequence)


def load_scans(paths: Sequence[Path]) -> dict[str, Record]:
    """Stage 1's records over the parts of a library, each with its `parts` as `Scanned`."""
    files, joined = list(map(load, paths)), {}
    for name in files[0]:
        records = [file[name] for file in files]
        joined[name] = next((record for record in records if "error" in record), {}) or {
            "seconds": max(record["seconds"] for record in records),
            "parts": [Scanned(*(np.array(record[field]) for field in Scanned._fields)) for record in records],
        }
    return joined


@dataclass
class Features:
    """A shard's folder of predictions. Targets with the same sequence and inputs share a file."""

    folder: Path

    @cached_property
    def records(self) -> dict[str, Record]:
        """What became of each target."""
        return load(self.folder / RECORDS)

    def file(self, target: Target) -> Path:
        """Where a target's predictions lie."""
        return self.folder / f"{digest(target.sequence.encode(), *(path.encode() for path in target.inputs))}.npz"

    def load(self, target: Target, share: float) -> tuple[QueryFeatures, Inputs]:
        """The predictions with this share of the target's own inputs, and those inputs."""
        inputs = _inputs(target)
        return with_inputs(QueryFeatures.load(self.file(target)), inputs, share), inputs


@dataclass
class Stages:
    """Each reads earlier stages' files and writes its own."""

    shard: Shard
    threader: Threader
    features: Features

    def _features(self, target: Target) -> QueryFeatures:
        return self.features.load(target, self.threader.settings.supplied)[0]

    def predict(self) -> None:
        """Write the features."""
        locks, seconds = defaultdict[Path, threading.Lock](threading.Lock), {}
        with staged(self.features.folder) as draft, serial_libraries():
            self.threader.predict("MKVLA")  # A model that does not load is the job's failure, and no target's.

            def work(target: Target, _: int) -> Record:
                with locks[file := Features(draft).file(target)]:
                    if file not in seconds:
                        start = perf_counter()
                        self.threader.predict(target.sequence, _inputs(target).msa).save(file)
                        seconds[file] = perf_counter() - start
                return {"seconds": seconds[file]}

            self.shard.run(work, draft / RECORDS)

    def scan(self, excluded: Path, part: Part, out: Path) -> None:
        """Stage 1, over one of so many parts of the library."""
        exclusions, library, settings = load(excluded), self.threader.library, self.threader.settings
        large = [
            target
            for target in self.shard.targets
            if "error" not in self.features.records[target.name] | exclusions[target.name]
            and is_prefiltered(settings, len(library) - len(exclusions[target.name]["excluded"]))
        ]
        places, reading = {target.name: divmod(at, BATCH) for at, target in enumerate(large)}, threading.Lock()

        @lru_cache(self.shard.threads + 1)
        def rough_of(batch: int) -> Array:
            queries = [self._features(target) for target in large[batch * BATCH :][:BATCH]]
            return rough_scores(queries, library, settings, self.shard.threads, part)

        def work(target: Target, threads: int) -> Record:
            allowed, place = allowed_by(exclusions[target.name], library), places.get(target.name)
            with reading:
                rough = rough_of(place[0])[place[1]] if place else None
            scanned = scan(self._features(target), library, allowed, settings, threads, part, rough)
            return {key: v.tolist() for key, v in best_of([scanned], max(settings.shortlist, RANKED))._asdict().items()}

        with serial_libraries():
            self.shard.run(work, out, self.features.records, exclusions)

    def rank(self, excluded: Path, scans: Sequence[Path], out: Path) -> None:
        """Stage 2, and the search for further domains. Templates past the shortlist keep stage 1's order."""
        exclusions, scanned, library = load(excluded), load_scans(scans), self.threader.library
        for network in self.threader.settings.networks:  # Weights that do not load are the job's failure.
            self.threader.models.arrays(network)

        def work(target: Target, threads: int) -> Record:
            parts, allowed = scanned[target.name]["parts"], allowed_by(exclusions[target.name], library)
            best = shortlist(parts, self.threader.settings.shortlist, len(allowed))
            first = best_of(parts, max(len(best.templates), RANKED)).templates.tolist()
            hits = self.threader.search(self._features(target), best, allowed, threads)
            order = list(dict.fromkeys([library.places[hit.template.name] for hit in hits] + first))
            kept = hits if target.modelled else hits[: self.threader.options.top]
            ranks: Record = {"order": order, "stage1": first, "shortlist": len(best.templates)}
            ranks["verdicts"] = [(library.places[hit.template.name], hit.probability, hit.evalue) for hit in hits]
            return {"hits": [store_hit(hit, library) for hit in kept]} | ranks

        with serial_libraries():
            self.shard.run(work, out, scanned)

    def build(self, ranked: Path, out: Path) -> None:
        """Build the models, and write what `discover thread` would."""
        stored, library, rows = load(ranked), self.threader.library, {}
        shard = replace(self.shard, targets=[t for t in self.shard.targets if t.name in stored and t.modelled])
        folders = folder_names([target.name for target in shard.targets])
        self.threader.check_builder()
        with staged(out) as draft, serial_libraries():

            def work(target: Target, _: int) -> Record:
                hits = [load_hit(one, target.sequence, library) for one in stored[target.name]["hits"]]
                features, inputs = self.features.load(target, self.threader.settings.supplied)
                result = self.threader.conclude(target.query, features, hits, inputs)
                rows[target.name] = write_result(draft / folders[target.name], result, "")
                if result.error:
                    raise DiscoverError(result.error)
                checks = soundness(result.model)._asdict() if result.model else {}
                return {"folder": folders[target.name], "nf": result.depth} | checks

            shard.run(work, draft / RECORDS, stored)
            write_text(draft / SUMMARY, format_table(SUMMARY_COLUMNS, (rows[name] for name in folders if name in rows)))
