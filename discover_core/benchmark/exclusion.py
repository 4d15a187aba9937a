"""The stage that settles which templates each target may use, once for every variant."""

import logging
from pathlib import Path

import numpy as np

from discover_core.benchmark.programs import blast
from discover_core.benchmark.shard import Record, Shard
from discover_core.benchmark.targets import seed_of
from discover_core.errors import DiscoverError
from discover_core.formats.labels import read_labels, shared_levels
from discover_core.formats.targets import IN_LIBRARY, Target
from discover_core.library.store import Structures
from discover_core.options import Options
from discover_core.search.exclude import Excluder

log = logging.getLogger(__name__)


def _found_by_blast(shard: Shard, library: Structures, evalue: float) -> list[list[int]]:
    """For each target, the templates that blastp finds under this E-value."""
    found: list[list[int]] = [[] for _ in shard.targets]
    queries = ["X" if target.problem else target.sequence for target in shard.targets]
    for match in blast(queries, list(library.sequences()), evalue, shard.threads):
        found[match.query].append(match.template)
    return found


def exclude(shard: Shard, options: Options, labels_file: Path | None, blast_evalue: float | None, out: Path) -> None:
    """By the options, by label and by BLAST. A native that is given as a template of the library is always left out."""
    library = Structures(Path(options.library or ""))
    names, labels = [target.name for target in shard.targets], read_labels(labels_file) if labels_file else {}
    excluder = Excluder(options, library, names)
    blasted = dict(zip(names, _found_by_blast(shard, library, blast_evalue), strict=True)) if blast_evalue else {}

    def work(target: Target, threads: int) -> Record:
        allowed, own = excluder.allowed(target.query, threads), target.native.removeprefix(IN_LIBRARY)
        unwanted = blasted.get(target.name, []) + [library.places.get(own, -1)]
        if target.excluded_from:
            shared = shared_levels(labels, own, library.names)
            unwanted += np.flatnonzero((shared >= target.excluded_from) | (shared < 0)).tolist()
        allowed = np.setdiff1d(allowed, unwanted)
        if target.template:
            if library.places.get(target.template, -1) not in allowed:
                raise DiscoverError(f"its template {target.template} is excluded, or is not in the library")
            allowed = np.array([library.places[target.template]])
        if target.library_size:
            allowed = seed_of(target.name).permutation(allowed)[: target.library_size]
        if not len(allowed):
            raise DiscoverError("every template is excluded; the exclusion stage's log gives the counts")
        log.info("%s: %d of %d templates are searched", target.name, len(allowed), len(library))
        return {"excluded": np.setdiff1d(np.arange(len(library)), allowed).tolist()}

    shard.run(work, out)
