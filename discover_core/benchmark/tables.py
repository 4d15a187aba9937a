"""The benchmark's tables, as TSV and as Markdown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from discover_core.benchmark.statistics import calibration_error, interval, paired
from discover_core.benchmark.store import StageFolder
from discover_core.formats.files import write_text
from discover_core.formats.tables import as_text, format_table, read_table

ALL = "all"
MEASURES = ["threading_tm", "model_tm", "gdt_ts", "lddt"]
_SOUNDNESS = ["worst_peptide_bond", "inverted", "overlaps"]
_ACCURACY = ["exact", "within_4", "threading_tm"]
_LEVELS = ["family", "superfamily", "fold"]
_BY_TARGET = ["variant", "target", "subsets", "length", "status", "template", "probability", "expected_tm", *MEASURES]
_BY_TARGET += ["nf", "recall_rank", "fold_first", *_LEVELS, "exact", "within_4"]
_OTHERS = [
    "seconds",
    "confident",
    "verdicts",
    "shortlist",
    "confidence_error",
    "error",
    "modelled",
    "has_hits",
    "paired",
]
_FALSE = ["false_at_0.01", "false_at_0.1", "false_at_1"]
PUBLISHED = "published, on other data"

Row = dict[str, Any]


def read_scores(parts: Sequence[Path], variants: Sequence[str]) -> pd.DataFrame:
    """Every variant's record of every target. What failed scores 0."""
    rows = [record for part in parts for record in StageFolder(part, dict).records()]
    rows.sort(key=lambda row: (variants.index(row["variant"]), row["target"]))
    scores = pd.DataFrame(rows).reindex(columns=[*_BY_TARGET, *_OTHERS, *_FALSE, *_SOUNDNESS])
    scores["status"] = scores["error"].astype(object).fillna("ok")
    scores.loc[scores["modelled"], MEASURES] = scores.loc[scores["modelled"], MEASURES].fillna(0)
    scores.loc[scores["paired"], _ACCURACY] = scores.loc[scores["paired"], _ACCURACY].fillna(0)
    scores.loc[~scores["has_hits"], "threading_tm"] = np.nan
    return scores


def by_subset(scores: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each subset's rows, and then all rows unless they are one subset already."""
    names = sorted({name for subsets in scores["subsets"] for name in subsets})
    parts = [(name, scores.loc[[name in subsets for subsets in scores["subsets"]]]) for name in names]
    yield from parts
    if len(scores) and all(len(part) < len(scores) for _, part in parts):
        yield ALL, scores


def _cell(column: str, value: Any) -> str:
    if isinstance(value, list):
        return as_text(",".join(value))
    if isinstance(value, str):
        return as_text(" ".join(value.split()))
    if pd.isna(value):
        return ""
    if column in ("recall_rank", "shortlist", "inverted") or not isinstance(value, float):
        return str(int(value))
    return f"{value:.2g}" if column == "p_value" else f"{round(value, 4) + 0:.4f}"


def _markdown(columns: Sequence[str], rows: Sequence[Mapping[str, str]]) -> str:
    used = [column for column in columns if column != "source" and any(row.get(column) for row in rows)]
    cells = [[re.sub(r"([\\`*\[\]<>|&])", r"\\\1", row.get(column, "")) for column in used] for row in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in (used, ["---"] * len(used), *cells)) if rows else "None.\n"


def write_table(path: Path, rows: Sequence[Row], title: str = "", published: Sequence[Row] = ()) -> None:
    """TSV, and with a title Markdown beside it. Published rows stand last, under their own heading or `source`."""
    own = [{key: _cell(key, value) for key, value in row.items()} for row in rows]
    every = [row | {"source": "measured"} for row in own] + list(published) if published else own
    columns = list(dict.fromkeys(key for row in every for key in row)) or ["variant"]
    write_text(path, format_table(columns, every))
    if title:
        text = f"# {title}\n\n{_markdown(columns, own)}"
        if published:
            text += "\n## Published on other data\n\nFrom Bhattacharya et al. (2022), on the paper's own targets and"
            text += f" library. They are not comparable with the rows above.\n\n{_markdown(columns, published)}"
        write_text(path.with_suffix(".md"), text)


def _comparison(scores: pd.DataFrame, against: Mapping[str, str]) -> list[Row]:
    """Model TM of each variant in `against`, paired with that of the variant that it maps to."""
    rows = []
    for subset, part in by_subset(scores[scores["modelled"]]):
        wide = part.pivot(index="target", columns="variant", values="model_tm")
        for variant in (name for name in against if name in wide):
            own, other = wide[variant].dropna(), against[variant]
            low, high = interval(own)
            row = {"variant": variant, "subset": subset, "targets": len(own), "mean_tm": own.mean(), "low": low}
            row |= {"high": high, "correct_folds": int((own > 0.5).sum())}
            row["failed"] = int((part[part["variant"] == variant]["status"] != "ok").sum())
            if other != variant and other in wide and len(both := wide[[variant, other]].dropna()):
                row |= {"against": other} | paired(both[variant], both[other])
            rows.append(row)
    return rows


def _means(scores: pd.DataFrame) -> list[Row]:
    rows = []
    for subset, part in by_subset(scores[scores["modelled"]]):
        for variant, own in part.groupby("variant", sort=False):
            row = {"variant": variant, "subset": subset, "targets": len(own), **own[MEASURES].mean()}
            row |= {"correct_folds": int((own["model_tm"] > 0.5).sum()), "fold_first": own["fold_first"].mean()}
            row["shortlist"] = own["shortlist"].max()
            row["shortlist_recall"] = (own["recall_rank"] <= own["shortlist"]).mean() if row["shortlist"] > 0 else None
            rows.append(row | {"confidence_error": own["confidence_error"].mean(), **own[_SOUNDNESS].max()})
    return rows


def _confidence(scores: pd.DataFrame) -> list[Row]:
    """Calibration is of each query's first twenty hits, and false hits are counted among all."""
    rows = []
    for subset, part in by_subset(scores[~scores["paired"]]):
        for variant, own in part.dropna(subset="confident").groupby("variant", sort=False):
            row = {"variant": variant, "subset": subset, "targets": len(own), "confident": int(own["confident"].sum())}
            row["expected_tm_error"] = (own["expected_tm"] - own["threading_tm"]).abs().mean()
            if verdicts := [verdict for some in own["verdicts"].dropna() for verdict in some]:
                row |= {"calibration_error": calibration_error(*np.array(verdicts).T), **own[_FALSE].mean()}
            rows += [] if subset == ALL and part["subsets"].map(len).all() else [row]
    return rows


def _alignments(scores: pd.DataFrame, against: Mapping[str, str]) -> list[Row]:
    rows, scores = [], scores[scores["paired"]]
    for measure in _ACCURACY:
        wide = scores.pivot(index="target", columns="variant", values=measure)
        for variant in (name for name in against if name in wide):
            row = {"measure": measure, "variant": variant, "pairs": len(wide), "mean": wide[variant].mean()}
            if (other := against[variant]) != variant and other in wide:
                row |= {"against": other} | paired(wide[variant], wide[other])
            verdicts = [one for some in scores[scores["variant"] == variant]["verdicts"].dropna() for one in some]
            if verdicts and measure == "exact":
                row["reliability_calibration_error"] = calibration_error(*np.array(verdicts).T)
            rows.append(row)
    return rows


def _sensitivity(scores: pd.DataFrame) -> list[Row]:
    own = scores.loc[["sensitivity" in subsets for subsets in scores["subsets"]]].groupby("variant", sort=False)
    return [{"variant": variant, "queries": len(part), **part[_LEVELS].mean()} for variant, part in own]


def write_tables(
    parts: Sequence[Path], parents: Mapping[str, str], reference: str, published: Path, folder: Path
) -> None:
    """`parents` holds every variant in order, with the one that it is an ablation of."""
    scores, tables = read_scores(parts, list(parents)), folder / "tables"
    write_table(folder / "scores.tsv", scores[_BY_TARGET].to_dict("records"))
    write_table(folder / "summary.tsv", _means(scores), "Means by variant")
    methods = _comparison(scores, {name: reference for name, parent in parents.items() if not parent})
    ablations = _comparison(
        scores, {name: up or name for name, up in parents.items() if up or name in parents.values()}
    )
    most = max(methods, key=lambda row: row["targets"], default={}).get("subset")
    overall = [row for row in methods if row["subset"] == most]
    known = read_table(published, ["table"])
    for number, title, rows in (
        ("1", "Methods", overall),
        ("2", "Contribution of each term", ablations),
        ("3", "Methods by subset", methods),
    ):
        theirs = [{k: v for k, v in row.items() if k != "table"} for row in known if row["table"] == number]
        marked = [row | {"source": PUBLISHED} for row in theirs]
        write_table(tables / f"table{number}.tsv", rows, f"Table {number}. {title}: TM-score of the models", marked)
    failed = scores[scores["status"] != "ok"][["variant", "target", "status"]].to_dict("records")
    write_table(tables / "failures.tsv", failed, "Failed targets, which score 0")
    aligned = _alignments(scores, {name: parent or reference for name, parent in parents.items()})
    write_table(tables / "alignments.tsv", aligned, "Alignments of given pairs against their reference")
    write_table(tables / "confidence.tsv", _confidence(scores), "Confidence")
    write_table(tables / "sensitivity.tsv", _sensitivity(scores), "Relatives ranked above the first other fold")
