"""How close homologues fared in what `discover thread` wrote for the blind targets. Needs blastp on the PATH."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from Bio.Align import PairwiseAligner, substitution_matrices
from shared import Bench, parser, show

from discover_core import Alignment
from discover_core.benchmark.programs import blast
from discover_core.evaluation.score import compare, threading_tm
from discover_core.formats.fasta import read_queries
from discover_core.formats.structure import read_chain
from discover_core.formats.tables import read_table
from discover_core.networks.hardware import serial_libraries

BLOSUM62 = PairwiseAligner(
    substitution_matrix=substitution_matrices.load("BLOSUM62"), open_gap_score=-11, extend_gap_score=-1, end_gap_score=0
)


def close_homologues(bench: Bench, sequences: list[str]) -> dict[int, dict[int, float]]:
    """For each query, best first: the templates that blastp finds at 30% identity or more over 70% of its length."""
    found: dict[int, dict[int, float]] = defaultdict(dict)
    for match in blast(sequences, list(bench.library.sequences()), 1e-5, bench.options.threads):
        if match.identity >= 0.3 and match.covered >= 0.7 * len(sequences[match.query]):
            found[match.query].setdefault(match.template, match.identity)
    return found


def homologues(bench: Bench, out: Path) -> None:
    """On the targets whose best homologue is at most 95% identical."""
    library, targets, rows = bench.library, bench.data / "targets", []
    sequences = {one.name: one.sequence for file in targets.glob("*/sequences.fasta") for one in read_queries(file)}
    summary = read_table(out / "summary.tsv", ["query", "folder", "template"])
    for at, relatives in close_homologues(bench, [sequences[row["query"]] for row in summary]).items():
        (best, identity), row = next(iter(relatives.items())), summary[at]
        if identity > 0.95:
            continue
        sequence, native = sequences[row["query"]], read_chain(next(targets.glob(f"*/{row['query']}.pdb")))
        nearest, first = library.chain(best), library.places[row["template"]]
        hit = read_table(out / row["folder"] / "hits.tsv", ["query_row", "template_row"])[0]
        rows.append(
            (
                relatives.get(first, 0),
                threading_tm(bench.align(sequence, nearest).alignment, nearest, native),
                threading_tm(Alignment.from_rows(*BLOSUM62.align(sequence, nearest.sequence)[0]), nearest, native),
                threading_tm(Alignment.from_rows(hit["query_row"], hit["template_row"]), library.chain(first), native),
                compare(read_chain(out / row["folder"] / "model.pdb"), native).tm_score,
            )
        )
    identity, ours, plain, first_tm, built = np.array(rows).T
    show("first hit", targets=len(rows), is_a_close_homologue=int((identity > 0).sum()), tm=first_tm.mean())
    show("otherwise", tm=first_tm[identity == 0].tolist(), on_blasts_best=ours[identity == 0].tolist())
    show("on BLAST's best", ours=ours.mean(), blosum62=plain.mean(), worst_difference=(ours - plain).min())
    over = identity > 0.5
    show(
        "first hit over 50% identical",
        targets=int(over.sum()),
        threading_tm=first_tm[over].mean(),
        model_tm=built[over].mean(),
        worst_change=(built - first_tm)[over].min(),
    )


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--out", type=Path, required=True, help="the folder that `discover thread` wrote")
    arguments = command.parse_args()
    with serial_libraries():
        homologues(Bench(arguments, "chains"), arguments.out)
