"""One sequence and one structure: align them, build a model, or score one."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from discover_core.errors import DiscoverError
from discover_core.formats.fasta import make_query
from discover_core.formats.structure import read_chain
from discover_core.library.store import refusal
from discover_core.options import Location, Options
from discover_core.records import Chain, Hit, Model, Query

if TYPE_CHECKING:
    from discover_core.evaluation.score import Scores
    from discover_core.run import Run

_LONGEST_PAIRED = 2000


def _one_pair(sequence: str, structure: Location, options: Options) -> tuple["Run", Query, Chain]:
    query, chain = make_query("query", sequence), read_chain(structure)
    if query.problem:
        raise DiscoverError(f"the query: {query.problem}")
    if len(query.sequence) > _LONGEST_PAIRED:
        raise DiscoverError(f"the query: for one structure the limit is {_LONGEST_PAIRED:,} residues; cut out a part")
    if reason := refusal(chain):
        raise DiscoverError(f"{structure}: {reason}")
    from discover_core.run import Run

    return Run([query], options), query, chain


def align(sequence: str, structure: Location, options: Options | None = None) -> Hit:
    """Align a sequence to one structure, given as FILE or FILE:CHAIN.

    Returns a `Hit`, whose `alignment.pairs` are zero-based indices and whose E-value is that of a library of one.
    """
    run, query, chain = _one_pair(sequence, structure, replace(options or Options(), model=False))
    from discover_core.networks.hardware import serial_libraries

    with serial_libraries():
        return run.align(run.predict_whole(query), chain)


def model(
    sequence: str, structure: Location, alignment: Location | None = None, options: Options | None = None
) -> Model:
    """Build a model of a sequence that is held to the conformation of one structure, given as FILE or FILE:CHAIN.

    `alignment` is a two-row aligned FASTA file, query first. Without one, the two are aligned as by `align`.
    Returns a `Model`, for `format_pdb` or `format_mmcif`.
    """
    run, query, chain = _one_pair(sequence, structure, replace(options or Options(), model=True))
    from discover_core.networks.hardware import serial_libraries
    from discover_core.pairing import fit_alignment
    from discover_core.ranking.selection import FEWEST_PAIRS
    from discover_core.records.stages import Prediction

    with serial_libraries():
        given = fit_alignment(Path(alignment), query.sequence, chain) if alignment else None
        needless = given and run.options.protocol == "template"
        prediction = Prediction(query, ()) if needless else run.predict_whole(query)
        chosen = given or run.align(prediction, chain).alignment
        if len(chosen.pairs) < FEWEST_PAIRS:
            raise DiscoverError(f"{alignment or structure}: fewer than three residues are aligned")
        return run.model(prediction, chain, chosen)


def score(model: Location, native: Location) -> "Scores":
    """Compare two structures of one sequence, each given as FILE or FILE:CHAIN."""
    chains = read_chain(model), read_chain(native)
    from discover_core.evaluation.score import compare

    scores = compare(*chains)
    if scores.identical < max(0.8 * scores.paired, 0.2 * min(map(len, chains))):
        raise DiscoverError(
            f"{model} and {native} are not the same protein: only {scores.identical} residues match. "
            "Name a chain as FILE:CHAIN."
        )
    return scores
