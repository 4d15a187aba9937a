"""The benchmark's tables, as TSV and as Markdown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from discover_core.benchmark.layout import BenchmarkPart, Layout
from discover_core.benchmark.scores import (
    ACCURACY,
    ALL,
    BY_TARGET,
    FALSE_HITS,
    LEVELS,
    MEASURES,
    SOUNDNESS,
    by_subset,
    read_scores,
)
from discover_core.benchmark.statistics import calibration_error, interval, paired
from discover_core.formats.files import write_text
from discover_core.formats.tables import as_text, format_table, read_table
from discover_core.formats.targets import origin_of

Row = dict[str, Any]
_PAIRED = ["against", "difference", "difference_low", "difference_high", "p_value"]
_COMPARISON = ["variant", "subset", "targets", "mean_tm", "low", "high", "correct_folds", "failed", *_PAIRED, "source"]
_LAST = ["benchmark", "protocol", "groups", "target_set", "citation"]
"""Where a table has these columns, they come after all others."""
_HEADINGS = {
    "published, on other data": "On the paper's own targets and library, so not comparable with the rows above.",
    "published, on the whole set": "We did not run these. Compare them only with rows that have every target.",
}
"""The values of the column `source` but `measured`, each with its warning."""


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


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&])", r"\\\1", text)


def _markdown(columns: Sequence[str], rows: Sequence[Mapping[str, str]]) -> str:
    used = [one for one in columns if one not in ("source", "target_set", "citation") and any(r.get(one) for r in rows)]
    used.sort(key=lambda column: {"claim": -1, "benchmark": 0, "variant": 1, "protocol": 2}.get(column, 3))
    lines = [used, ["---"] * len(used), *([row.get(column, "") for column in used] for row in rows)]
    return "".join(f"| {' | '.join(map(_escaped, line))} |\n" for line in lines) if rows else "None.\n"


def _side_by_side(rows: Sequence[Mapping[str, str]]) -> str:
    """As the paper lays out its tables 2 and 3: a row for each variant, and a column for each subset."""
    wide: dict[str, dict[str, str]] = {}
    for row in rows:
        subset = row["subset"] if "citation" in row else f"{row['benchmark']} {row['subset']}"
        own = wide.setdefault(row["variant"], {key: row.get(key, "") for key in ("variant", "protocol")})
        own[f"{subset} ({row['targets']})"] = row["mean_tm"]
    return _markdown(list(dict.fromkeys(key for row in wide.values() for key in row)), list(wide.values()))


def write_table(
    path: Path,
    rows: Sequence[Row],
    title: str = "",
    published: Sequence[Row] = (),
    *,
    columns: Sequence[str] = (),
    notes: Sequence[str] = (),
    wide: bool = False,
) -> None:
    """TSV, and with a title Markdown beside it. Published rows stand last, under their own heading or `source`.

    `columns` come first, whether or not a row has them. The Markdown has the `notes`, and if `wide` the paper's layout.
    """
    own = [{key: _cell(key, value) for key, value in row.items()} for row in rows]
    every = [row | {"source": "measured"} for row in own] + list(published) if published else own
    found = dict.fromkeys([*columns, *(key for row in every for key in row)]) or {"variant": None}
    columns = [key for key in found if key not in _LAST] + [key for key in _LAST if key in found]
    write_text(path, format_table(columns, every))
    if not title:
        return
    parts = [f"# {title}\n", "".join(f"- {_escaped(note)}\n" for note in notes)]
    parts += [_side_by_side(own), "## With intervals and paired tests\n"] if wide and own else []
    parts.append(_markdown(columns, own))
    for source, warning in _HEADINGS.items():
        if theirs := [row for row in published if row["source"] == source]:
            citations = "; ".join(dict.fromkeys(row["citation"] for row in theirs))
            parts += [f"## {source.capitalize().replace(',', '')}\n", f"{warning} From {citations}.\n"]
            parts.append(_side_by_side(theirs) if wide else _markdown(columns, theirs))
    write_text(path.with_suffix(".md"), "\n".join(filter(None, parts)))


def _compared(part: pd.DataFrame, measure: str, against: Mapping[str, str]) -> Iterator[tuple[pd.DataFrame, Row]]:
    """For each variant in `against`: its rows, and its mean with the interval and the test against the other."""
    variants = {name: own.set_index("target") for name, own in part.groupby("variant")}
    for name in (name for name in against if name in variants):
        own, other = variants[name], variants.get(against[name])
        low, high = interval(own[measure], own["group"])
        row = {"variant": name, "mean": own[measure].mean(), "low": low, "high": high, "groups": own["group"].nunique()}
        if other is not None and other is not own and len(both := own.index.intersection(other.index)):
            row |= {"against": against[name]} | paired(own[measure][both], other[measure][both], own["group"][both])
        yield own, row


def _comparison(scores: pd.DataFrame, against: Mapping[str, str], layout: Layout) -> list[Row]:
    """The models' TM-scores, by subset."""
    rows = []
    for benchmark, subset, part in by_subset(scores[scores["modelled"]]):
        for own, row in _compared(part, "model_tm", against):
            row |= {"benchmark": benchmark, "subset": subset, "targets": len(own), "mean_tm": row["mean"]}
            row |= {"correct_folds": int((own["model_tm"] > 0.5).sum()), "failed": int((own["status"] != "ok").sum())}
            del row["mean"]
            rows.append(row | {"protocol": layout.variants[row["variant"]].protocol})
    return rows


def _claims(scores: pd.DataFrame, layout: Layout) -> Iterator[Row]:
    """Each claim's paired differences in the models' TM-score: over ALL benchmarks together, and then by subset."""
    scores = scores[scores["modelled"]].set_index(["benchmark", "target"], drop=False).rename_axis(["of", "id"])
    for claim, pairs in layout.claims.items():
        for better, worse in ((one, other) for one, others in pairs.items() for other in others):
            own, other = (scores[scores["variant"] == name] for name in (better, worse))
            own = own.loc[own.index.intersection(other.index)]
            together = [(ALL, ALL, own)] * (own["benchmark"].nunique() > 1)
            for benchmark, subset, part in (*together, *by_subset(own)):
                test = paired(part["model_tm"], other["model_tm"].loc[part.index], part["group"])
                low, high = test["difference_low"], test["difference_high"]
                row = {"claim": claim, "variant": better, "against": worse, "benchmark": benchmark, "subset": subset}
                verdict = "holds" if low > 0 else "fails" if high < 0 else "undecided"
                yield {**row, "targets": len(part), "groups": part["group"].nunique(), **test, "verdict": verdict}


def _means(scores: pd.DataFrame) -> list[Row]:
    rows = []
    for benchmark, subset, part in by_subset(scores[scores["modelled"]]):
        for variant, own in part.groupby("variant", sort=False):
            row = {"variant": variant, "subset": subset, "targets": len(own), **own[MEASURES].mean()}
            row |= {"correct_folds": int((own["model_tm"] > 0.5).sum()), "fold_first": own["fold_first"].mean()}
            row |= {"benchmark": benchmark, "shortlist": own["shortlist"].max()}
            row["shortlist_recall"] = (own["recall_rank"] <= own["shortlist"]).mean() if row["shortlist"] > 0 else None
            rows.append(row | {"confidence_error": own["confidence_error"].mean(), **own[SOUNDNESS].max()})
    return rows


def _confidence(scores: pd.DataFrame) -> list[Row]:
    """Calibration is of each query's first twenty hits, and false hits are counted among all."""
    rows = []
    for benchmark, subset, part in by_subset(scores[~scores["paired"]]):
        for variant, own in part.dropna(subset="confident").groupby("variant", sort=False):
            row = {"variant": variant, "subset": subset, "targets": len(own), "confident": int(own["confident"].sum())}
            row |= {
                "benchmark": benchmark,
                "expected_tm_error": (own["expected_tm"] - own["threading_tm"]).abs().mean(),
            }
            if verdicts := [verdict for some in own["verdicts"].dropna() for verdict in some]:
                row |= {"calibration_error": calibration_error(*np.array(verdicts).T), **own[FALSE_HITS].mean()}
            rows += [] if subset == ALL and part["subsets"].map(len).all() else [row]
    return rows


def _alignments(scores: pd.DataFrame, against: Mapping[str, str]) -> list[Row]:
    rows = []
    for benchmark, part in scores[scores["paired"] & scores["has_hits"]].groupby("benchmark", sort=False):
        for measure in ACCURACY:
            for own, row in _compared(part, measure, against):
                if measure == "exact" and (verdicts := [one for some in own["verdicts"].dropna() for one in some]):
                    row["reliability_calibration_error"] = calibration_error(*np.array(verdicts).T)
                rows.append(row | {"measure": measure, "pairs": len(own), "benchmark": benchmark})
    return rows


def _sensitivity(scores: pd.DataFrame) -> list[Row]:
    own = scores.loc[["sensitivity" in subsets for subsets in scores["subsets"]]].groupby("variant", sort=False)
    return [{"variant": variant, "queries": len(part), **part[LEVELS].mean()} for variant, part in own]


def _ablations(layout: Layout) -> dict[str, str]:
    """Table 2's variants: the ablations, their parents, and the baselines that are built as those are."""
    variants = layout.variants
    parents = {row.parent for row in variants.values()} & variants.keys()
    protocols = {variants[name].protocol for name in parents}
    return {
        name: name if name in parents and not row.parent else row.against
        for name, row in variants.items()
        if row.parent or name in parents or (row.is_baseline and row.protocol in protocols)
    }


def _target_set(part: BenchmarkPart) -> str:
    return (origin_of(Path(part.sheet)) or f"from {part.sheet}") + f", cut to {part.most}" * bool(part.most)


def _notes(parts: Sequence[BenchmarkPart], layout: Layout) -> list[str]:
    notes = [
        f"{part.label}: {_target_set(part)}." + f" No template is {part.exclusions}." * bool(part.exclusions)
        for part in parts
    ]
    return notes + [f"Not run, for want of the program: {', '.join(layout.not_installed)}."] * bool(
        layout.not_installed
    )


def _published(path: Path, table: str, labels: Sequence[str]) -> list[Row]:
    """The paper's rows of a table, and the peers' for the benchmarks of these names."""
    rows = [row for row in read_table(path, ["table"]) if row.pop("table") == table]
    rows = [row for row in rows if row["source"] == next(iter(_HEADINGS)) or row["benchmark"] in labels]
    return [{key: cell for key, cell in row.items() if cell} for row in rows]


def write_tables(parts: Sequence[Path], layout: Layout, published: Path, folder: Path) -> None:
    """From the folders of rule `evaluate`, and the table of `published` figures."""
    scores, tables = read_scores(parts, layout), folder / "tables"
    write_table(folder / "scores.tsv", scores[BY_TARGET].to_dict("records"))
    write_table(folder / "summary.tsv", _means(scores), "Means by variant")
    methods = _comparison(scores, layout.against(ablations=False), layout)
    largest = {row["benchmark"]: row["subset"] for row in sorted(methods, key=lambda row: row["targets"])}
    for number, title, rows in (
        (1, "Methods", [row for row in methods if row["subset"] == largest[row["benchmark"]]]),
        (2, "Contribution of each term", _comparison(scores, _ablations(layout), layout)),
        (3, "Methods by subset", methods),
    ):
        shown = [part for part in layout.benchmarks.values() if number in part.tables]
        sets = {part.label: _target_set(part) for part in shown}
        write_table(
            tables / f"table{number}.tsv",
            [row | {"target_set": sets[row["benchmark"]]} for row in rows if row["benchmark"] in sets],
            f"Table {number}. {title}: TM-score of the models",
            _published(published, str(number), list(sets)),
            columns=[*_COMPARISON, *_LAST],
            notes=_notes(shown, layout),
            wide=number > 1,
        )
    write_table(
        tables / "claims.tsv",
        list(_claims(scores, layout)),
        "Claims: paired differences in the models' TM-score",
        columns=["claim"],
        notes=["A claim holds or fails where the 95% interval, from resampling the groups, leaves out 0."],
    )
    failed = scores[scores["status"] != "ok"][["variant", "target", "status", "benchmark"]].to_dict("records")
    write_table(tables / "failures.tsv", failed, "Failed targets, which score 0")
    with_pairs = [
        part for part in layout.benchmarks.values() if part.label in set(scores[scores["paired"]]["benchmark"])
    ]
    write_table(
        tables / "alignments.tsv",
        _alignments(scores, layout.against()),
        "Alignments of given pairs against their reference",
        _published(published, "alignments", [part.label for part in with_pairs]),
        columns=["measure", "variant", "pairs", "mean", *_PAIRED, "reliability_calibration_error"],
        notes=_notes(with_pairs, layout),
    )
    write_table(tables / "confidence.tsv", _confidence(scores), "Confidence")
    write_table(tables / "sensitivity.tsv", _sensitivity(scores), "Relatives ranked above the first other fold")
