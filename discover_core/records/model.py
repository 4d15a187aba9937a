"""A built structure."""

from dataclasses import dataclass

from discover_core.arrays import Array


@dataclass(frozen=True, eq=False)
class Model:
    """A structure built for a query."""

    sequence: str
    atoms: Array
    """(L, 14, 3) in the order of `chemistry.residue(letter).names`. NaN past each residue's last atom."""
    confidence: Array
    """(L,): the expected lDDT, from 0 to 100."""
    templates: tuple[str, ...]
    untemplated: Array
    """The indices of the residues that no template covers."""
