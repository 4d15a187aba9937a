"""Do whole chains work as well as cut domains? Each hard test query, with one side left inside its longer chain."""

import numpy as np
from shared import EXCLUDED_FROM, Bench, parser, show

from discover_core import Alignment, Chain, Hit
from discover_core.evaluation.score import threading_tm
from discover_core.formats.labels import FOLD
from discover_core.formats.structure import read_chain
from discover_core.formats.tables import read_table
from discover_core.networks.hardware import serial_libraries


def compare_forms(bench: Bench, parents: dict[str, str]) -> None:
    """A parent chain counts if it holds the domain in one piece, and is 1.5 times as long but under 600 residues."""

    def parent(domain: Chain) -> Chain | None:
        file = bench.data / "chains" / "pdb" / f"{parents[domain.name]}.pdb"
        chain = read_chain(file) if file.exists() else None
        return chain if chain and domain.sequence in chain.sequence and 1.5 * len(domain) <= len(chain) < 600 else None

    def outcome(hit: Hit, native: Chain, offset: int = 0) -> tuple[float, float]:
        pairs = hit.alignment.pairs - (offset, 0)
        inside = Alignment(
            native.sequence, hit.template.sequence, pairs[(pairs[:, 0] >= 0) & (pairs[:, 0] < len(native))]
        )
        return threading_tm(inside, hit.template, native), hit.probability

    rows: dict[str, list[tuple[float, ...]]] = {"domain in a long template": [], "domain in a long query": []}
    for name in [name for name, subset in bench.queries if subset == "hard"]:
        native, allowed = bench.native(name), bench.allowed(name, EXCLUDED_FROM["hard"])
        relatives = allowed[bench.shared_levels(name, bench.library.names)[allowed] >= FOLD]
        best = bench.search(native.sequence, relatives[:20])[0]
        if long := parent(best.template):
            rows["domain in a long template"].append(
                (*outcome(best, native), *outcome(bench.align(native.sequence, long), native), np.nan)
            )
        if long := parent(native):
            whole, offset = long.sequence, long.sequence.index(native.sequence)
            found = (
                bench.shared_levels(name, [hit.template.name for hit in bench.search(whole, allowed)[:20]]) >= FOLD
            ).any()
            rows["domain in a long query"].append(
                (*outcome(best, native), *outcome(bench.align(whole, best.template), native, offset), found)
            )
    for case, values in rows.items():
        keys = ("cut_tm", "cut_probability", "whole_tm", "whole_probability", "fold_in_top_20")
        show(case, pairs=len(values), **dict(zip(keys, np.mean(values, axis=0), strict=True)))


if __name__ == "__main__":
    arguments = parser(__doc__).parse_args()
    entries = read_table(arguments.labels, ["id", "pdb", "chain"])
    with serial_libraries():
        compare_forms(Bench(arguments), {row["id"]: f"{row['pdb'].lower()}_{row['chain']}" for row in entries})
