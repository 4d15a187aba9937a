"""TreeCRF's banded inference on one core: its time and memory, and how often it keeps the exact optimum."""

from functools import partial

import numpy as np
from shared import Bench, in_new_process, parser, show, timed

from discover_core import Chain
from discover_core.arrays import Floats
from discover_core.features.query import QueryFeatures
from discover_core.features.template import TemplateFeatures
from discover_core.formats.labels import FAMILY, FOLD
from discover_core.methods.treecrf import WIDEST_BAND, TreeAlign
from discover_core.methods.treecrf.crf import TreeCrf
from discover_core.networks.hardware import serial_libraries


def _infer(features: QueryFeatures, weights: dict[str, Floats], chain: Chain, template: TemplateFeatures) -> None:
    """The features, the band, Inside, Outside and Tree-Viterbi."""
    TreeCrf(features, TreeAlign(decoding="viterbi"), weights).align(chain, template)


def banding(bench: Bench, count: int) -> None:
    """Test queries of up to 250 residues, each against a template of its fold and another family."""
    library, weights, random = bench.library, bench.options.bundle.arrays("treecrf"), np.random.default_rng(0)
    losses, exact_seconds = [], []
    for name in random.permutation(sorted({name for name, _ in bench.queries})).tolist():
        kin = bench.shared_levels(name, library.names)
        relatives = np.flatnonzero((kin >= FOLD) & (kin < FAMILY) & (library.lengths <= 250))
        if len(losses) < count and library.lengths[library.places[name]] <= 250 and len(relatives):
            at, features = random.choice(relatives), bench.features(bench.native(name).sequence)
            scores = []
            for changes in ({}, {"band": WIDEST_BAND}):
                crf = TreeCrf(features, TreeAlign(decoding="viterbi", **changes), weights)
                lattices = crf.lattices(library.chain(at), library.features_of(at))
                (score, _), seconds = timed(partial(crf.viterbi, lattices))
                scores.append(score)
            losses.append(scores[1] - scores[0])
            exact_seconds.append(seconds)
    kept = int((np.array(losses) < 1e-3).sum())
    show("exact optimum", pairs=len(losses), kept=kept, worst_loss=max(losses), exact_seconds=np.mean(exact_seconds))

    query, *others = bench.nearest(200, 21)
    inputs = bench.features(library.chain(query).sequence), weights
    seconds = [timed(lambda at=at: _infer(*inputs, library.chain(at), library.features_of(at)))[1] for at in others]
    show("200 x 200", median_seconds=np.median(seconds))


def largest(bench: Bench) -> None:
    """The two chains nearest to 1,000 residues."""
    library, (query, other) = bench.library, bench.nearest(1000, 2)
    inputs = bench.features(library.chain(query).sequence), bench.options.bundle.arrays("treecrf")
    measured = in_new_process(_infer, *inputs, library.chain(other), library.features_of(other))
    show("large", lengths=library.lengths[[query, other]].tolist(), **measured)


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--pairs", type=int, default=100)
    arguments = command.parse_args()
    with serial_libraries():
        banding(Bench(arguments), arguments.pairs)
        largest(Bench(arguments, "chains"))
