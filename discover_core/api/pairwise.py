"""One sequence and one structure: align them, build a model, or score one."""

from pathlib import Path
from typing import TYPE_CHECKING

from discover_core.api.threading import _supplier
from discover_core.errors import DiscoverError
from discover_core.formats.fasta import make_query
from discover_core.formats.structure import read_chain
from discover_core.library.store import refusal
from discover_core.options import Location, Options
from discover_core.records import Chain, Hit, Model, Query

if TYPE_CHECKING:
    from discover_core.evaluation.score import Scores
    from discover_core.features.query import QueryFeatures
    from discover_core.threader import Threader

_LONGEST_PAIRED = 2000


def _one_pair(sequence: str, structure: Location, options: Options | None) -> tuple["Threader", Query, Chain]:
    query, chain = make_query("query", sequence), read_chain(structure)
    if query.problem:
        raise DiscoverError(f"the query: {query.problem}")
    if len(query.sequence) > _LONGEST_PAIRED:
        raise DiscoverError(f"the query: for one structure the limit is {_LONGEST_PAIRED:,} residues; cut out a part")
    if reason := refusal(chain):
        raise DiscoverError(f"{structure}: {reason}")
    from discover_core.threader import Threader

    return Threader(options or Options()), query, chain


def _features(threader: "Threader", query: Query) -> "QueryFeatures":
    return threader.features(query.sequence, _supplier(threader.options, [query.name]).inputs(query))


def align(sequence: str, structure: Location, options: Options | None = None) -> Hit:
    """Align a sequence to FILE or FILE:CHAIN. The E-value is that of a library of one."""
    threader, query, chain = _one_pair(sequence, structure, options)
    from discover_core.networks.hardware import serial_libraries

    with serial_libraries():
        return threader.align(_features(threader, query), chain)


def model(
    sequence: str, structure: Location, alignment: Location | None = None, options: Options | None = None
) -> Model:
    """A model held to one structure's conformation, through our alignment or a two-row aligned FASTA file."""
    threader, query, chain = _one_pair(sequence, structure, options)
    threader.check_builder()
    from discover_core.networks.hardware import serial_libraries
    from discover_core.pairing import fit_alignment

    with serial_libraries():
        given = fit_alignment(Path(alignment), query.sequence, chain) if alignment else None
        features = None if given and threader.options.protocol == "template" else _features(threader, query)
        chosen = given or (features and threader.align(features, chain).alignment)
        built = threader.build_held(chain, chosen, features) if chosen and len(chosen.pairs) >= 3 else None
    if built is None:
        raise DiscoverError(f"{alignment or structure}: fewer than three residues are aligned")
    return built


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
