"""Building a model of one sequence on one structure."""

from dataclasses import replace
from pathlib import Path

from discover_core.api.aligning import aligned, checked_pair, predicted
from discover_core.api.arguments import OneSequence, Structure
from discover_core.errors import DiscoverError
from discover_core.options import Location, Options
from discover_core.records import Model


def model(
    sequence: OneSequence, structure: Structure, alignment: Location | None = None, options: Options | None = None
) -> Model:
    """Build a model of a sequence that is held to the conformation of one structure, given as FILE or FILE:CHAIN.

    `alignment` is a two-row aligned FASTA file, query first. Without one, the two are aligned as by `align`.
    Returns a `Model`, for `format_pdb` or `format_mmcif`.
    """
    run, query, chain = checked_pair(sequence, structure, replace(options or Options(), model=True))
    from discover_core.networks.hardware import serial_libraries
    from discover_core.pairing import fit_alignment
    from discover_core.ranking.selection import FEWEST_PAIRS
    from discover_core.records.stages import Prediction

    with serial_libraries():
        given = fit_alignment(Path(alignment), query.sequence, chain) if alignment else None
        needless = given and run.options.protocol == "template"
        prediction = Prediction(query, ()) if needless else predicted(run, query)
        chosen = given or aligned(run, prediction, chain).alignment
        if len(chosen.pairs) < FEWEST_PAIRS:
            raise DiscoverError(f"{alignment or chain.name}: fewer than three residues are aligned")
        return run.model(prediction, chain, chosen)
