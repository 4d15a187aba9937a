"""Every variant's scores for every target as one DataFrame, from which the tables and figures are made."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from discover_core.benchmark.clusters import Clusters
from discover_core.benchmark.layout import Layout
from discover_core.benchmark.store import StageFolder
from discover_core.errors import DiscoverError

ALL = "all"
MEASURES = ["threading_tm", "model_tm", "gdt_ts", "lddt"]
SOUNDNESS = ["worst_peptide_bond", "inverted", "overlaps"]
ACCURACY = ["exact", "within_4", "threading_tm", "f1"]
LEVELS = ["family", "superfamily", "fold"]
FALSE_HITS = ["false_at_0.01", "false_at_0.1", "false_at_1"]
BY_TARGET = ["variant", "target", "subsets", "length", "status", "template", "probability", "expected_tm", *MEASURES]
BY_TARGET += ["nf", "recall_rank", "fold_first", *LEVELS, "exact", "within_4", "f1", "benchmark", "group"]
"""The columns of scores.tsv."""
_OTHERS = ["seconds", "confident", "verdicts", "shortlist", "confidence_error", "error", "sequence"]
_FLAGS = ["modelled", "has_hits", "paired"]
_DIFFICULTIES = ("easy", "medium", "hard", "very_hard")
_CLUSTER_IDENTITY = 0.3


def _refuse_the_unanswered(scores: pd.DataFrame) -> None:
    """A row of zeros would pass for a result."""
    answered = (scores["status"] == "ok") & (scores["template"].notna() | ~scores["has_hits"])
    answered |= scores["model_tm"] > 0
    for benchmark, part in scores.assign(answered=answered).groupby("benchmark", sort=False):
        for variant, own in part.groupby("variant", sort=False):
            if not own["answered"].any():
                cause = own["status"].replace("ok", "no hit").value_counts()
                raise DiscoverError(
                    f"{variant if part['answered'].any() else 'every variant'} has no answer for any target of "
                    f"{benchmark}. For {cause.iloc[0]} of {len(own)} the cause is: {cause.index[0]}"
                )


def _groups(scores: pd.DataFrame) -> Iterator[tuple[int, str]]:
    """For each row without a fold or cluster of its own: its cluster among the sequences of its benchmark."""
    for benchmark, part in scores[scores["group"] == ""].groupby("benchmark"):
        clusters, longest_first = Clusters(_CLUSTER_IDENTITY), sorted(set(part["sequence"]), key=lambda s: (-len(s), s))
        numbers = {sequence: clusters.add(sequence) + 1 for sequence in longest_first if sequence}
        for row, target, sequence in zip(part.index, part["target"], part["sequence"], strict=True):
            yield row, f"{benchmark}.cluster{numbers[sequence]}" if sequence else target


def read_scores(parts: Sequence[Path], layout: Layout) -> pd.DataFrame:
    """The records in the folders of rule `evaluate`. What failed scores 0, unless that is all of a variant."""
    rows = [record for part in parts for record in StageFolder(part, dict).records()]
    benchmarks, variants = list(layout.benchmarks), list(layout.variants)
    if lacking := set(variants) - {row["variant"] for row in rows}:
        raise DiscoverError(f"{min(lacking)} has no target: none is in its `subsets`")
    rows.sort(key=lambda row: (benchmarks.index(row["benchmark"]), variants.index(row["variant"]), row["target"]))
    scores = pd.DataFrame(rows).reindex(columns=[*BY_TARGET, *_OTHERS, *_FLAGS, *FALSE_HITS, *SOUNDNESS])
    scores["benchmark"] = [layout.benchmarks[name].label for name in scores["benchmark"]]
    scores["status"] = scores["error"].astype(object).fillna("ok")
    _refuse_the_unanswered(scores)
    scores["group"] = pd.Series(dict(_groups(scores)), scores.index, object).fillna(scores["group"])
    scores.loc[scores["modelled"], MEASURES] = scores.loc[scores["modelled"], MEASURES].fillna(0)
    scores.loc[scores["paired"], ACCURACY] = scores.loc[scores["paired"], ACCURACY].fillna(0)
    scores.loc[~scores["has_hits"], "threading_tm"] = np.nan
    return scores


def by_subset(scores: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Each benchmark and subset with its rows, easiest first, and then ALL its rows unless they are one subset."""
    for benchmark, own in scores.groupby("benchmark", sort=False):
        names = {name for subsets in own["subsets"] for name in subsets}
        names = sorted(names, key=lambda name: ((*_DIFFICULTIES, name).index(name), name))  # type: ignore[assignment]
        parts = {name: own.loc[[name in subsets for subsets in own["subsets"]]] for name in names}
        if all(len(part) < len(own) for part in parts.values()):
            parts[ALL] = own
        yield from ((benchmark, name, part) for name, part in parts.items())
