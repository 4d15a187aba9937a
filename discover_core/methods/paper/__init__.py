"""DisCovER as published (Bhattacharya et al. 2022): Eq 2 in stage 1, Eq 6 in stage 2, and Eq 1 as the order."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from discover_core.config import Weight
from discover_core.methods.protocol import Aligner, Method, OrientedAlign
from discover_core.search.settings import Scan

if TYPE_CHECKING:
    from discover_core.features.query import QueryFeatures
    from discover_core.networks.bundle import Bundle
    from discover_core.records.stages import Window
    from discover_core.search.scorer import Scorer


class ProfileScan(Scan):
    """Eq 2 with free end gaps. The fields are the weights of its terms, its constant and its gap costs."""

    vectors: Literal["profile"] = "profile"
    profile: Weight = 1.0
    secondary: Weight = 0.66
    structure_profile: Weight = 0.39
    accessibility: Weight = 1.6
    phi: Weight = 0.19
    psi: Weight = 0.19
    hydrophobic: Weight = 0.31
    shift: float = Field(default=0.99, ge=-10, le=10)
    gap_open: float = Field(default=7.01, ge=0, le=100)
    gap_extend: Weight = 0.55

    def scorer(self, features: "QueryFeatures") -> "Scorer":
        from discover_core.methods.paper.equation2 import profile_scorer

        return profile_scorer(features, self)


class DoubleDynamicAlign(OrientedAlign):
    """The iterative double dynamic programming of Eq 6. With both its terms off, stage 1's alignment stands."""

    pair_score: Literal["eq6"] = "eq6"
    iterations: int = Field(default=20, ge=1, le=100)

    def aligner(self, window: "Window", scan: Scan, bundle: "Bundle") -> Aligner:
        from discover_core.methods.paper.equation6 import Equation6

        return Equation6(window.features, self) if self.uses_geometry else scan.scorer(window.features)


METHOD = Method(
    scan=ProfileScan(neighbourhood=True, shortlist=50),
    align=DoubleDynamicAlign(),
    ranking="z",
    domains=False,
    supplied=1.0,
)
