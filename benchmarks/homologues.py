"""How close homologues fared in what `discover thread` wrote for a set of blind targets."""

from pathlib import Path

import numpy as np
from Bio.Align import PairwiseAligner, substitution_matrices
from shared import Bench, parser, show

from discover_core import Alignment
from discover_core.evaluation.score import compare, threading_tm
from discover_core.formats.structure import read_chain
from discover_core.formats.tables import read_table
from discover_core.search.exclude import identities


def homologues(bench: Bench, targets: str, out: Path) -> None:
    """A close homologue is the library's most identical template, if that is 30 to 95% identical."""
    library, close = bench.library, []
    blosum = PairwiseAligner(
        substitution_matrix=substitution_matrices.load("BLOSUM62"),
        open_gap_score=-11,
        extend_gap_score=-1,
        end_gap_score=0,
    )
    for row in read_table(out / "summary.tsv", ["query", "status", "folder"]):
        native = read_chain(bench.data / "targets" / targets / f"{row['query']}.pdb")
        hits = {
            hit["template"]: Alignment.from_rows(hit["query_row"], hit["template_row"])
            for hit in reversed(read_table(out / row["folder"] / "hits.tsv", ["template"]))
        }
        tm = {name: threading_tm(one, library.chain(library.places[name]), native) for name, one in hits.items()}
        model, top = compare(read_chain(out / row["folder"] / "model.pdb"), native), row["template"]
        identity = identities(hits[top].query, library.letters, library.starts, library.lengths, bench.options.threads)
        if 0.3 <= identity.max() <= 0.95:
            nearest = library.chain(int(identity.argmax()))
            plain = Alignment.from_rows(*blosum.align(hits[top].query, nearest.sequence)[0])
            plain_tm = threading_tm(plain, nearest, native)
            close.append(
                (
                    identity.max(),
                    identity[library.places[top]],
                    tm.get(nearest.name, 0),
                    plain_tm,
                    tm[top],
                    model.tm_score,
                )
            )
    best, first, ours, plain, top_tm, built = np.array(close).T
    show(
        "close homologues",
        targets=len(best),
        most_identical_first=int((first == best).sum()),
        one_over_30_first=int((first >= 0.3).sum()),
    )
    show(
        "on the most identical template",
        ours=ours.mean(),
        blosum62=plain.mean(),
        worst_difference=(ours - plain).min(),
        first_hit=top_tm.mean(),
    )
    if (over := first > 0.5).any():
        show(
            "template over 50% identical",
            targets=int(over.sum()),
            threading_tm=top_tm[over].mean(),
            model_tm=built[over].mean(),
            worst_change=(built - top_tm)[over].min(),
        )


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--targets", choices=["cameo2022", "casp15"], required=True)
    command.add_argument("--out", type=Path, required=True, help="the folder that `discover thread` wrote")
    arguments = command.parse_args()
    homologues(Bench(arguments, "chains"), arguments.targets, arguments.out)
