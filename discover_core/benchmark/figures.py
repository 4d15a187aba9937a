"""The benchmark's figures."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from discover_core.benchmark.tables import read_scores, write_table
from discover_core.formats.files import staged

_COLUMNS = 4


def _single(height: float = 4.2) -> tuple[Figure, Axes]:
    figure = Figure((7.5, height), layout="constrained")
    return figure, figure.subplots()


def _finished(figure: Figure, axes: Axes, without: str) -> Figure:
    """With a legend, or with the reason why there is nothing to show."""
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside right upper", frameon=False)
    else:
        axes.text(0.5, 0.5, without, ha="center", transform=axes.transAxes)
        axes.set_axis_off()
    return figure


def head_to_head(scores: pd.DataFrame, against: Mapping[str, str]) -> Figure:
    """Each method against the reference, and each ablation against its parent."""
    wide = scores.pivot(index="target", columns="variant", values="model_tm")
    pairs = [(name, other) for name, other in against.items() if name != other and {name, other} <= set(wide)]
    if not pairs:
        return _finished(*_single(1), "There is only one variant.")
    columns, rows = min(len(pairs), _COLUMNS), -(-len(pairs) // _COLUMNS)
    figure = Figure((3.2 * columns, 3.3 * rows + 0.3), layout="constrained")
    for at, (name, other) in enumerate(pairs, 1):
        x, y = wide[[other, name]].dropna().to_numpy().T
        axes = figure.add_subplot(rows, columns, at, xlim=(0, 1), ylim=(0, 1), xlabel=other, ylabel=name, aspect=1)
        axes.plot([0, 1], [0, 1], color="0.6", linewidth=0.8)
        axes.scatter(x, y, s=10, alpha=0.7, clip_on=False)
        axes.set_title(f"{(y > x).sum()} above, {(y < x).sum()} below", fontsize=10)
    figure.suptitle("TM-score of the models")
    return figure


def distributions(scores: pd.DataFrame) -> Figure:
    """Every target's TM-score, by variant."""
    groups = {name: own["model_tm"].to_numpy() for name, own in scores.groupby("variant", sort=False)}
    figure, axes = _single(1.2 + 0.4 * len(groups))
    labels = [f"{name} ({len(values)})" for name, values in groups.items()]
    if groups:
        style = {"showmeans": True, "showfliers": False, "widths": 0.6}
        axes.boxplot(list(groups.values()), tick_labels=labels, orientation="horizontal", **style)  # type: ignore[arg-type]
    for at, values in enumerate(groups.values(), 1):
        axes.scatter(values, at + np.random.default_rng(0).uniform(-0.2, 0.2, len(values)), 5, "0.4", alpha=0.4)
    axes.axvline(0.5, color="0.6", linestyle=":")
    axes.set(xlim=(-0.01, 1.01), xlabel="TM-score of the model (triangles are means)", ylim=(len(groups) + 0.6, 0.4))
    return figure


def against_depth(scores: pd.DataFrame) -> Figure:
    """TM-score against the depth of the targets' alignments."""
    figure, axes = _single()
    for name, own in scores.dropna(subset="nf").groupby("variant", sort=False):
        varied = own["nf"].nunique() > 2 and own["model_tm"].nunique() > 2
        label = f"{name} (Spearman {stats.spearmanr(own['nf'], own['model_tm'])[0]:.2f})" if varied else name
        axes.scatter(own["nf"], own["model_tm"], s=14, alpha=0.7, label=label)
    axes.set(xscale="log", xlabel="Depth of the alignment, Nf", ylabel="TM-score of the model", ylim=(0, 1))
    return _finished(figure, axes, "No target has a multiple alignment.")


def against_length(scores: pd.DataFrame) -> Figure:
    """The time from sequence to model, without start-up and exclusion."""
    figure, axes = _single()
    for name, own in scores.dropna(subset="seconds").groupby("variant", sort=False):
        axes.scatter(own["length"], own["seconds"], s=10, alpha=0.6, label=name)
    axes.set(yscale="log", xlabel="Residues", ylabel="Seconds from sequence to model")
    axes.yaxis.set_major_formatter("{x:g}")
    return _finished(figure, axes, "No variant was timed.")


def recall(scores: pd.DataFrame) -> Figure:
    """How often stage 1's best hold a right template. Dots mark the shortlists."""
    figure, axes = _single()
    labelled = scores["fold_first"].notna().any()
    for name, own in scores.dropna(subset="shortlist").groupby("variant", sort=False):
        size = int(own["shortlist"].max())
        sizes = np.arange(1, (max(size, 1000) if labelled else size) + 1)
        shares = (own["recall_rank"].to_numpy(dtype=float)[:, None] <= sizes).mean(axis=0)
        axes.plot(sizes, shares, marker="o", markevery=[size - 1] if size else [], label=name)
    right = "of the target's fold" if labelled else "that we align to a TM-score over 0.5"
    axes.set(xscale="log", xlabel="Stage 1's best templates", ylabel=f"Share with a template\n{right}", ylim=(0, 1.02))
    axes.xaxis.set_major_formatter("{x:g}")
    return _finished(figure, axes, "No variant has a shortlist.")


def write_figures(parts: Sequence[Path], parents: Mapping[str, str], reference: str, folder: Path) -> None:
    """Ablations are left out of the last three figures, where they would hide their parents."""
    scores = read_scores(parts, list(parents)).query("modelled")
    methods = scores.loc[[parents[name] not in parents for name in scores["variant"]]]
    write_table(folder / "times.tsv", scores[["variant", "target", "length", "seconds"]].to_dict("records"))
    with mpl.rc_context({"axes.spines.top": False, "axes.spines.right": False}):
        for name, figure in {
            "head_to_head": head_to_head(scores, {name: parent or reference for name, parent in parents.items()}),
            "distributions": distributions(scores),
            "depth": against_depth(methods),
            "time": against_length(methods),
            "recall": recall(methods),
        }.items():
            with staged(folder / f"{name}.png") as draft:
                figure.savefig(draft, dpi=130)
