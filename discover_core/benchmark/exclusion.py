"""Which templates each target of a benchmark may use, once for every variant."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from discover_core.arrays import Ints
from discover_core.benchmark.programs import blast
from discover_core.benchmark.targets import own_template, seed_of, template_named
from discover_core.errors import DiscoverError
from discover_core.formats.labels import Label, shared_levels
from discover_core.formats.targets import Target
from discover_core.library.store import Structures
from discover_core.options import Options
from discover_core.records.stages import Excluded
from discover_core.search.exclude import Excluder

log = logging.getLogger(__name__)


class BenchmarkExcluder:
    """The command's exclusions, and besides those by label and by BLAST. `rules` is the config's `exclude`.

    A native that is given as a template of the library is always left out. `ids` are those of all the run's targets,
    and not of these `targets` alone, so that a list means the same in every shard.
    """

    def __init__(
        self,
        targets: Sequence[Target],
        library: Structures,
        rules: Mapping[str, Any],
        labels: Mapping[str, Label],
        ids: Sequence[str],
        threads: int,
    ) -> None:
        identity = None if rules.get("max_identity") == 1 else rules.get("max_identity")
        dates = {key: rules[key] for key in ("before", "keep_undated") if key in rules}
        options = Options(exclude=rules.get("list"), max_identity=identity, **dates)
        self.library, self.labels = library, labels
        self.excluder, self.blasted = Excluder(options, library, ids), defaultdict(list)
        if options.exclude and not any(self.excluder.listed.values()):
            raise DiscoverError(
                f"{options.exclude}: it takes no template from any target. Their ids look like {ids[0]!r}."
            )
        if evalue := rules.get("blast_evalue"):
            queries = ["X" if target.problem else target.sequence for target in targets]
            for match in blast(queries, list(library.sequences()), evalue, threads):
                self.blasted[targets[match.query].name].append(match.template)

    def allowed(self, target: Target, threads: int, among: Ints | None = None) -> Ints:
        """The templates that the rules leave to a target, of all or `among` these."""
        library, own = self.library, own_template(target, self.library)
        unwanted = self.blasted[target.name] + ([] if own is None else [own])
        if target.excluded_from and own is not None:
            shared = shared_levels(self.labels, library.names[own], library.names)
            unwanted += np.flatnonzero((shared >= target.excluded_from) | (shared < 0)).tolist()
        return np.setdiff1d(self.excluder.allowed(replace(target.query, name=target.id), threads, among), unwanted)

    def excluded(self, target: Target, threads: int) -> Excluded:
        """Raises if that leaves the target no template, or not the one that it is to be aligned to."""
        library, allowed = self.library, self.allowed(target, threads)
        if target.template:
            if (template := template_named(target.template, library)) not in allowed:
                raise DiscoverError(f"its template {target.template} is excluded")
            allowed = np.array([template])
        if target.library_size:
            allowed = seed_of(target.name).permutation(allowed)[: target.library_size]
        if not len(allowed):
            undated = self.excluder.options.before and not library.released.any()
            cause = "none has a release date, so set `keep_undated`" if undated else "logs/exclude/ gives the counts"
            raise DiscoverError(f"every template is excluded: {cause}")
        log.info("%s: %d of %d templates are searched", target.name, len(allowed), len(library))
        return Excluded(np.setdiff1d(np.arange(len(library)), allowed), len(library))
