"""Scoring the pipeline's results against the natives, and summing them up."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

from discover_core.errors import DiscoverError
from discover_core.evaluation.score import compare, threading_tm
from discover_core.formats.files import read_bytes, write_text
from discover_core.formats.structure import read_chain
from discover_core.formats.tables import as_text, format_table, read_table
from discover_core.formats.targets import IN_LIBRARY, Target
from discover_core.library.store import Structures
from discover_core.pipeline.stages import Shard
from discover_core.records import Chain

_MEASURES = ("threading_tm", "model_tm", "gdt_ts", "lddt")
_COLUMNS = ("variant", "target", "template", "probability", *_MEASURES)


def _native(target: Target, library: Structures) -> Chain:
    if target.native_file:
        return read_chain(target.native)
    if (name := target.native.removeprefix(IN_LIBRARY)) not in library.names:
        raise DiscoverError(
            f"target {target.query.name!r}: the library has no template {name!r} to serve as its native"
        )
    return library.chain(library.names.index(name))


def evaluate(shard: Shard, variant: str, ranked: Path, models: Path, out: Path) -> None:
    """One row for each target. What has no answer scores 0."""
    stored, rows = json.loads(read_bytes(ranked)), []
    for target in shard.targets:
        query, native = target.query, _native(target, shard.threader.library)
        row: dict[str, object] = {"variant": variant, "target": as_text(query.name)}
        values = dict.fromkeys(_MEASURES, 0.0)
        for hit in shard.load_hits(query, stored[query.name][:1]):
            row |= {"template": as_text(hit.template.name), "probability": f"{hit.probability:.3f}"}
            values["threading_tm"] = threading_tm(hit.alignment, hit.template, native)
        if (model := models / shard.folders[query.name] / "model.pdb").exists():
            scores = compare(read_chain(model), native)
            values |= {"model_tm": scores.tm_score, "gdt_ts": scores.gdt_ts, "lddt": scores.lddt}
        rows.append(row | {name: f"{value:.4f}" for name, value in values.items()})
    write_text(out, format_table(_COLUMNS, rows))


def summarise(parts: Sequence[Path], scores: Path, summary: Path) -> None:
    """Join the shards' rows, and give each variant's means and its count of correct folds (model TM over 0.5)."""
    variants = defaultdict(list)
    for part in parts:
        for row in read_table(part, _COLUMNS):
            variants[row["variant"]].append(row)
    write_text(
        scores,
        format_table(_COLUMNS, (row for rows in variants.values() for row in sorted(rows, key=lambda r: r["target"]))),
    )
    means = [
        {"variant": variant, "targets": len(rows), "correct_folds": sum(float(row["model_tm"]) > 0.5 for row in rows)}
        | {name: f"{mean(float(row[name]) for row in rows):.3f}" for name in _MEASURES}
        for variant, rows in variants.items()
    ]
    write_text(summary, format_table(("variant", "targets", *_MEASURES, "correct_folds"), means))
