"""Scoring a model against its native structure, or against a homologue's."""

from os import PathLike
from typing import TYPE_CHECKING

from discover_core.api.arguments import Structure, one_chain
from discover_core.errors import DiscoverError

if TYPE_CHECKING:
    from discover_core.evaluation.score import Scores


def score(model: Structure, native: Structure, *, homologue: bool = False) -> "Scores":
    """Compare two structures by their CA atoms.

    Args:
        model: FILE, FILE:CHAIN, a `Model`, a hit's `template` or a Bio.PDB object.
        native: What it is judged against, in any of those forms. The scores are by this one's length.
        homologue: The two are different proteins, so pair their residues by structure and not by sequence.

    Returns:
        A named tuple of `tm_score`, `gdt_ts` and `lddt`, from 0 to 1; `rmsd` in Å over the `paired` residues, of which
        so many are `identical`; and `native_length`.
    """
    chains = one_chain(model), one_chain(native)
    from discover_core.evaluation.score import compare

    if homologue:
        from discover_core.evaluation.structure_alignment import align_structures

        return compare(*chains, align_structures(*chains))
    scores = compare(*chains)
    if scores.identical < max(0.8 * scores.paired, 0.2 * min(map(len, chains))):
        first, second = (
            given if isinstance(given, str | PathLike) else chain.name
            for given, chain in zip((model, native), chains, strict=True)
        )
        raise DiscoverError(
            f"{first} and {second} are not the same protein: only {scores.identical} residues match. "
            "Name a chain as FILE:CHAIN, or add --homologue to pair the residues by structure."
        )
    return scores
