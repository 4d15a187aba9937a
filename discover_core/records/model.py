"""A built structure."""

from dataclasses import dataclass

from discover_core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Model:
    """A structure built for a query."""

    sequence: str
    atoms: Floats
    """(L, 14, 3) in the order of `chemistry.residue(letter).names`. NaN past each residue's last atom."""
    confidence: Floats
    """(L,): the expected lDDT, from 0 to 100."""
    templates: tuple[str, ...]
    untemplated: Ints
    """The indices of the residues that no template covers."""
    disorder: Floats | None = None
    """(L,): the probability that each residue is disordered, if that was predicted."""
    distance_error: Floats | None = None
    """(L, L) float16: the expected error of each CB-CB distance in ångströms, up to 30, if that was predicted."""
