"""TreeThreader: a conditional random field (`crf`) over a template's nested contacts (`nesting`).

It aligns the default method's shortlist, and the hit classifier ranks its alignments.
"""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from discover_core.methods.discover import LearnedScan
from discover_core.methods.protocol import Align, Aligner, Method
from discover_core.search.settings import Scan

if TYPE_CHECKING:
    from discover_core.networks.bundle import Bundle
    from discover_core.records.stages import Window

WIDEST_BAND = 512


class TreeAlign(Align):
    """TreeCRF. With `distance` off it has no pair terms, and is the chain CRF."""

    networks = ("treecrf",)
    pair_score: Literal["treecrf"] = "treecrf"
    band: int = Field(default=64, ge=8, le=WIDEST_BAND)
    """How many states each template position keeps."""
    decoding: Literal["posterior", "viterbi"] = "posterior"
    """The alignment of maximum expected accuracy, or Tree-Viterbi's."""

    def aligner(self, window: "Window", scan: Scan, bundle: "Bundle") -> Aligner:
        from discover_core.methods.treecrf.crf import TreeCrf

        return TreeCrf(window.features, self, bundle.arrays("treecrf"))


METHOD = Method(
    scan=LearnedScan(neighbourhood=False, shortlist=50, similar=40),
    align=TreeAlign(),
    ranking="learned",
    domains=True,
    supplied=0.3,
)
