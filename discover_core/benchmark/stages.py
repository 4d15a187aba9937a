"""Our own method's stages over one shard. None of them looks at a native structure."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from time import perf_counter

import numpy as np

from discover_core.arrays import Array
from discover_core.benchmark.shard import RECORDS, Record, Shard, allowed_by, load, load_hit, store_hit
from discover_core.errors import DiscoverError
from discover_core.evaluation.soundness import soundness
from discover_core.features.query import QueryFeatures
from discover_core.formats.files import staged, write_text
from discover_core.formats.results import SUMMARY_COLUMNS
from discover_core.formats.tables import format_table
from discover_core.formats.targets import Target
from discover_core.networks.bundle import digest
from discover_core.networks.hardware import serial_libraries
from discover_core.ranking import domains
from discover_core.records import Result
from discover_core.records.inputs import Inputs
from discover_core.report.folder import SUMMARY, folder_names, write_result
from discover_core.search.shortlist import BATCH, Part, Scanned, best_of, is_prefiltered, rough_scores, scan, shortlist
from discover_core.supplied.blend import with_inputs
from discover_core.supplied.files import read_inputs
from discover_core.threader import Threader, Window, cut

RANKED = 1000
"""How far down each ranking is kept, for sensitivity and recall."""


def _cut(target: Target) -> list[tuple[str, Inputs]]:
    files = {"inputs": list(map(Path, target.inputs))} if target.inputs else {}
    return cut(target.sequence, read_inputs(files, target.sequence))


def load_scans(paths: Sequence[Path]) -> dict[str, Record]:
    """Stage 1's records over the parts of a library. Each of their `windows` is a list of the parts as `Scanned`."""
    files, joined = list(map(load, paths)), {}
    for name in files[0]:
        records = [file[name] for file in files]
        joined[name] = next((record for record in records if "error" in record), {}) or {
            "seconds": max(record["seconds"] for record in records),
            "windows": [
                [Scanned(*map(np.array, part)) for part in parts]
                for parts in zip(*(record["windows"] for record in records), strict=True)
            ],
        }
    return joined


def stage1_order(scanned: Record, most: int) -> list[int]:
    """The best templates of one of `load_scans`, each by its best window."""
    windows = scanned["windows"]
    return list(dict.fromkeys(best_of(list(chain(*windows)), most * len(windows)).templates.tolist()))[:most]


@dataclass
class Features:
    """A shard's folder of predictions. Targets with the same sequence and inputs share their files."""

    folder: Path

    @cached_property
    def records(self) -> dict[str, Record]:
        """What became of each target."""
        return load(self.folder / RECORDS)

    def file(self, target: Target, window: int = 0) -> Path:
        """Where a target's predictions lie."""
        key = digest(target.sequence.encode(), *(path.encode() for path in target.inputs))
        return self.folder / (f"{key}.{window}.npz" if window else f"{key}.npz")

    def load(self, target: Target, share: float) -> list[Window]:
        """The predictions with this share of the target's own inputs."""
        return [
            Window(with_inputs(QueryFeatures.load(self.file(target, at)), inputs, share), inputs)
            for at, (_, inputs) in enumerate(_cut(target))
        ]


@dataclass
class Stages:
    """Each reads earlier stages' files and writes its own."""

    shard: Shard
    threader: Threader
    features: Features

    def _windows(self, target: Target) -> list[Window]:
        return self.features.load(target, self.threader.settings.supplied)

    def predict(self) -> None:
        """Write the features."""
        locks, seconds = defaultdict[Path, threading.Lock](threading.Lock), {}
        with staged(self.features.folder) as draft, serial_libraries():
            self.threader.predict("MKVLA")  # A model that does not load is the job's failure, and no target's.

            def work(target: Target, _: int) -> Record:
                with locks[file := Features(draft).file(target)]:
                    if file not in seconds:
                        start = perf_counter()
                        for at, (sequence, inputs) in enumerate(_cut(target)):
                            self.threader.predict(sequence, inputs.msa).save(Features(draft).file(target, at))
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
        batches, reading = {target.name: at // BATCH for at, target in enumerate(large)}, threading.Lock()

        @lru_cache(self.shard.threads + 1)
        def rough_of(batch: int) -> dict[tuple[str, int], Array]:
            targets = large[batch * BATCH :][:BATCH]
            keys = [(target.name, at) for target in targets for at in range(len(domains.windows(len(target.sequence))))]
            queries = (window.features for target in targets for window in self._windows(target))
            return dict(zip(keys, rough_scores(queries, library, settings, self.shard.threads, part), strict=True))

        def work(target: Target, threads: int) -> Record:
            allowed, best = allowed_by(exclusions[target.name], library), []
            with reading:
                rough = rough_of(batches[target.name]) if target.name in batches else {}
            for at, (features, _) in enumerate(self._windows(target)):
                scanned = scan(features, library, allowed, settings, threads, part, rough.get((target.name, at)))
                best.append([values.tolist() for values in best_of([scanned], max(settings.shortlist, RANKED))])
            return {"windows": best}

        with serial_libraries():
            self.shard.run(work, out, self.features.records, exclusions)

    def rank(self, excluded: Path, scans: Sequence[Path], out: Path) -> None:
        """Stage 2, and the search for further domains. Templates past the shortlist keep stage 1's order."""
        exclusions, scanned, library = load(excluded), load_scans(scans), self.threader.library
        settings = self.threader.settings
        for network in settings.networks:  # Weights that do not load are the job's failure.
            self.threader.bundle.arrays(network)

        def work(target: Target, threads: int) -> Record:
            allowed, found = allowed_by(exclusions[target.name], library), []
            for (features, _), parts in zip(self._windows(target), scanned[target.name]["windows"], strict=True):
                best = shortlist(parts, settings.shortlist, len(allowed))
                found.append(self.threader.search(features, best, allowed, threads))
            hits = domains.joined(found, target.sequence, settings.domains)
            first = stage1_order(scanned[target.name], max(settings.shortlist, RANKED))
            order = list(dict.fromkeys([library.places[hit.template.name] for hit in hits] + first))
            kept = hits if target.modelled else hits[: self.threader.options.top]
            ranks: Record = {"order": order, "stage1": first, "shortlist": len(best.templates)}
            ranks["verdicts"] = [(library.places[hit.template.name], hit.probability, hit.evalue) for hit in hits]
            if len(found) > 1:
                ranks["windows"] = [[store_hit(hit, library) for hit in own] for own in found]
            return {"hits": [store_hit(hit, library) for hit in kept]} | ranks

        with serial_libraries():
            self.shard.run(work, out, scanned)

    def _result(self, target: Target, record: Record) -> Result:
        library, windows, stored = self.threader.library, self._windows(target), record.get("windows", [record["hits"]])
        if len(stored) == len(windows):
            pairs = zip(windows, stored, strict=True)
            found = [[load_hit(one, window.features.sequence, library) for one in hits] for window, hits in pairs]
            return self.threader.conclude(target.query, windows, found)
        # Another method aligned the whole of a long target, and our predictions go by window.
        if self.threader.options.protocol == "predicted":
            raise DiscoverError(f"past {domains.LONGEST_WINDOW:,} residues, another method needs protocol: template")
        hits = tuple(load_hit(one, target.sequence, library) for one in record["hits"])
        return Result(target.query, hits, self.threader.build(None, hits))

    def build(self, ranked: Path, out: Path) -> None:
        """Build the models, and write what `discover thread` would."""
        stored, rows = load(ranked), {}
        shard = replace(self.shard, targets=[t for t in self.shard.targets if t.name in stored and t.modelled])
        folders = folder_names([target.name for target in shard.targets])
        self.threader.check_builder()
        with staged(out) as draft, serial_libraries():

            def work(target: Target, _: int) -> Record:
                result = self._result(target, stored[target.name])
                rows[target.name] = write_result(draft / folders[target.name], result, "")
                if result.error:
                    raise DiscoverError(result.error)
                checks = soundness(result.model)._asdict() if result.model else {}
                return {"folder": folders[target.name], "nf": result.depth} | checks

            shard.run(work, draft / RECORDS, stored)
            write_text(draft / SUMMARY, format_table(SUMMARY_COLUMNS, (rows[name] for name in folders if name in rows)))
