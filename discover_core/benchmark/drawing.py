"""Drawing a set of targets by a paper's criteria, and sorting it into subsets by difficulty.

Both steps write an ordinary target sheet, whose first line says how it was made.
"""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from discover_core.benchmark.clusters import Clusters
from discover_core.benchmark.config import Draw
from discover_core.benchmark.exclusion import BenchmarkExcluder
from discover_core.benchmark.programs import blast
from discover_core.benchmark.targets import Source, list_targets, prepared
from discover_core.errors import DiscoverError
from discover_core.formats.files import write_text
from discover_core.formats.ids import match_ids
from discover_core.formats.tables import format_table, read_table
from discover_core.formats.targets import IN_LIBRARY, ORIGIN, Target, origin_of, read_targets, subset_names
from discover_core.library.store import Structures

log = logging.getLogger(__name__)

_HIGHEST_EVALUE = 10
"""Targets for which blastp finds nothing below this are all equally hard."""


def _write_sheet(targets: Sequence[Target], origin: str, out: Path) -> None:
    """With absolute paths, so that it can be copied anywhere."""
    rows = [
        {
            "target": target.name,
            "native": str(Path(target.native).absolute()) if target.native_file else target.native,
            "subset": ",".join(target.subsets),
            "group": target.group,
            "inputs": Path(target.inputs[0]).absolute() if len(target.inputs) == 1 else "",
            "sequence": target.sequence,
        }
        for target in targets
    ]
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    write_text(out, f"{ORIGIN}{origin}\n{format_table(columns, rows)}")


def _templates(wanted: Draw, library: Structures) -> Iterator[Target]:
    """The experimental structures that may be drawn, in random order. A group is the table's cluster, or the fold."""
    clusters = dict.fromkeys(range(len(library)), "")
    if wanted.table:
        rows = read_table(Path(wanted.table), ["id", *["split"] * bool(wanted.split)])
        rows = [row for row in rows if wanted.split in (None, row.get("split"))]
        found = match_ids((row["id"] for row in rows), library.names)
        if not (clusters := {at: row.get("cluster", "") for row in rows for at in found[row["id"]]}):
            raise DiscoverError(
                f"{wanted.table}: no id{f' of the split {wanted.split}' * bool(wanted.split)} is a template's"
            )
    for at in np.random.default_rng(wanted.seed).permutation(sorted(clusters)).tolist():
        if not (about := library.details(at))["predicted"]:
            fold = about["label"].split(".")[: 3 if about["label"][:1].isdigit() else 2]  # CATH's, or SCOPe's.
            yield Target(about["name"], IN_LIBRARY + about["name"], group=clusters[at] or ".".join(fold))


def draw_sheet(wanted: Draw, source: Source, library: Structures, downloads: Path, out: Path) -> None:
    """Go through the candidates in random order, and keep those that pass until there are enough.

    The candidates are the targets that `source` lists, whose natives go to `downloads`, or else the templates.
    """
    if "targets" in source:
        listed = list_targets(source)
        candidates = (listed[at] for at in np.random.default_rng(wanted.seed).permutation(len(listed)))
        place = f"the {len(listed)} of {Path(source['targets']).name}"
    else:
        candidates, place = _templates(wanted, library), "the library"  # type: ignore[assignment]
        place += f" ({wanted.split or 'those'} in {Path(wanted.table).name})" if wanted.table else ""
    (shortest, longest), clusters = wanted.lengths, Clusters(wanted.max_identity)
    chosen, refused = list[Target](), Counter[str]()
    for target in (prepared(candidate, library, downloads) for candidate in candidates):
        if target.problem:
            log.warning("%s: %s", target.name, target.problem)
            refused["unusable"] += 1
        elif not shortest <= len(target.sequence) <= longest:
            refused["of another length"] += 1
        elif clusters.add(target.sequence) < len(chosen):
            refused["too like another"] += 1
        else:
            chosen.append(target)
            if len(chosen) == wanted.count:
                break
    origin = f"{len(chosen)} of {shortest} to {longest} residues"
    origin += f" and at most {wanted.max_identity:.0%} pairwise identity" * (wanted.max_identity < 1)
    origin += f" drawn from {place} with seed {wanted.seed}"
    origin += f" (passed over: {', '.join(f'{n} {why}' for why, n in sorted(refused.items()))})" * bool(refused)
    if not chosen:
        raise DiscoverError(f"no target passes: {origin}")
    if len(chosen) < (wanted.count or 0):
        log.warning("Only %d of the %d targets that were asked for could be drawn", len(chosen), wanted.count)
    _write_sheet(chosen, origin, out)


def grade_sheet(
    sheet: Path,
    shares: Mapping[str, int],
    rules: Mapping[str, Any],
    ids: Sequence[str],
    library: Structures,
    threads: int,
    out: Path,
) -> None:
    """Order the targets by blastp's best E-value among the templates that they may use, and cut that order up.

    `shares` holds each subset's, from the easiest to the hardest. `rules` and `ids` are as for BenchmarkExcluder.
    """
    targets = read_targets(sheet, [])
    excluder, matches = BenchmarkExcluder(targets, library, rules, {}, ids, threads), [[] for _ in targets]  # type: ignore[var-annotated]
    for match in blast([target.sequence for target in targets], list(library.sequences()), _HIGHEST_EVALUE, threads):
        matches[match.query].append(match)
    evalues = np.full(len(targets), np.inf)
    for at, target in enumerate(targets):
        allowed = set(excluder.allowed(target, threads, np.array([one.template for one in matches[at]], int)).tolist())
        evalues[at] = min((one.evalue for one in matches[at] if one.template in allowed), default=np.inf)
    limits = np.cumsum(list(shares.values())) / sum(shares.values())
    for rank, at in enumerate(np.argsort(evalues, kind="stable").tolist()):
        subset = list(shares)[np.searchsorted(limits, (rank + 0.5) / len(targets))]
        targets[at] = replace(targets[at], subsets=subset_names(subset))
    _write_sheet(targets, f"{origin_of(sheet)}, with subsets by blastp's best E-value", out)
