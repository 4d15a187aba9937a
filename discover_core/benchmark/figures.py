"""The benchmark's figures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from textwrap import wrap

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from discover_core.benchmark.layout import Layout
from discover_core.benchmark.scores import by_subset, read_scores
from discover_core.benchmark.tables import write_table
from discover_core.formats.files import staged

_COLUMNS = 5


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


def _subsets(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {f"{benchmark} {subset}": part for benchmark, subset, part in by_subset(scores)}


def head_to_head(scores: pd.DataFrame, against: Mapping[str, str]) -> Figure:
    """For each subset, each variant in `against` with the one that it maps to."""
    panels = []
    for title, part in _subsets(scores).items():
        wide = part.pivot(index="target", columns="variant", values="model_tm")
        pairs = [[other, name] for name, other in against.items() if name != other and {name, other} <= set(wide)]
        own = [(title, wide[pair].dropna()) for pair in pairs]
        panels += [own[first : first + _COLUMNS] for first in range(0, len(own), _COLUMNS)]
    if not panels:
        return _finished(*_single(1), "There is only one variant.")
    columns = max(map(len, panels))
    figure = Figure((2.6 * columns + 0.6, 2.9 * len(panels) + 0.4))  # An automatic layout of so many panels is slow.
    margins = {"left": 0.7 / figure.get_figwidth(), "bottom": 0.55 / figure.get_figheight(), "right": 0.98}
    grid = figure.add_gridspec(
        len(panels), columns, wspace=0.4, hspace=0.6, top=1 - 0.7 / figure.get_figheight(), **margins
    )
    for row, own in enumerate(panels):
        for column, (title, both) in enumerate(own):
            (other, name), (x, y), ticks = both.columns, both.to_numpy().T, [0, 0.5, 1]
            axes = figure.add_subplot(grid[row, column], xlim=(0, 1), ylim=(0, 1), xticks=ticks, yticks=ticks, aspect=1)
            axes.plot([0, 1], [0, 1], color="0.6", linewidth=0.8)
            axes.scatter(x, y, s=10, alpha=0.7, clip_on=False)
            axes.set(xlabel=other, ylabel="\n".join(wrap(name, 26)))
            axes.set_title(f"{title}\n{(y > x).sum()} above, {(y < x).sum()} below")
    figure.suptitle("TM-score of the models", y=1 - 0.05 / figure.get_figheight())
    return figure


def distributions(scores: pd.DataFrame) -> Figure:
    """Every target's TM-score, by subset and variant."""
    subsets, variants = _subsets(scores), list(dict.fromkeys(scores["variant"]))
    if not subsets:
        return _finished(*_single(1), "No target is modelled.")
    figure = Figure((3.5 + 2.2 * len(subsets), 1.4 + 0.3 * len(variants)), layout="constrained")
    panels = figure.subplots(1, len(subsets), sharey=True, squeeze=False)[0]
    for axes, (title, part) in zip(panels, subsets.items(), strict=True):
        for name, own in part.groupby("variant"):
            at, values = variants.index(name), own["model_tm"].to_numpy()
            style = {"showmeans": True, "showfliers": False, "widths": 0.6, "manage_ticks": False}
            axes.boxplot([values], positions=[at], orientation="horizontal", **style)
            axes.scatter(values, at + np.random.default_rng(0).uniform(-0.2, 0.2, len(values)), 5, "0.4", alpha=0.4)
        axes.axvline(0.5, color="0.6", linestyle=":")
        axes.set(xlim=(-0.01, 1.01), xticks=[0, 0.5, 1], title=f"{title} ({part['target'].nunique()})")
    panels[0].set(yticks=range(len(variants)), yticklabels=variants, ylim=(len(variants) - 0.4, -0.6))
    figure.supxlabel("TM-score of the model (triangles are means)")
    return figure


def against_depth(scores: pd.DataFrame) -> Figure:
    """TM-score against the depth of the targets' alignments."""
    figure, axes = _single()
    for name, own in scores.dropna(subset="nf").groupby("variant", sort=False):
        varied = own["nf"].nunique() > 2 and own["model_tm"].nunique() > 2
        label = f"{name} (Spearman {own['nf'].rank().corr(own['model_tm'].rank()):.2f})" if varied else name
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


def write_figures(parts: Sequence[Path], layout: Layout, folder: Path) -> None:
    """Ablations are left out of the last three figures, where they would hide their parents."""
    scores = read_scores(parts, layout).query("modelled")
    methods = scores.loc[[layout.variants[name].parent not in layout.variants for name in scores["variant"]]]
    times = scores[["variant", "target", "length", "seconds", "benchmark"]]
    write_table(folder / "times.tsv", times.to_dict("records"))
    with mpl.rc_context({"axes.spines.top": False, "axes.spines.right": False, "axes.titlesize": 9, "font.size": 9}):
        for name, figure in {
            "head_to_head": head_to_head(scores, layout.against()),
            "distributions": distributions(scores),
            "depth": against_depth(methods),
            "time": against_length(methods),
            "recall": recall(methods),
        }.items():
            with staged(folder / f"{name}.png") as draft:
                figure.savefig(draft, dpi=110)
