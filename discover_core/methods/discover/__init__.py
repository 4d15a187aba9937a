"""The default method: learned vectors in stage 1 (`vectors`), and the log-odds of geometry in stage 2 (`log_odds`)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field

from discover_core.config import Fraction, Weight
from discover_core.methods.protocol import Aligner, Method, OrientedAlign
from discover_core.search.settings import Scan

if TYPE_CHECKING:
    from discover_core.features.query import QueryFeatures
    from discover_core.library.index import Library
    from discover_core.methods.discover.log_odds import LogOdds
    from discover_core.networks.bundle import Bundle
    from discover_core.records.stages import Match, Window
    from discover_core.search.scorer import Scorer


class LearnedScan(Scan):
    """Local alignment by the product of the residue network's and the template network's vectors."""

    vectors: Literal["learned"] = "learned"
    prefilter: Fraction = 0.04
    """The share of a large library that passes the prefilter. `off` scores every template."""

    def scorer(self, features: "QueryFeatures") -> "Scorer":
        from discover_core.methods.discover.vectors import learned_scorer

        return learned_scorer(features, self.neighbourhood)

    def pooled_scorer(self, features: "QueryFeatures") -> "Scorer":
        from discover_core.methods.discover.vectors import pooled_scorer

        return pooled_scorer(features)

    @property
    def passing(self) -> float:
        return self.prefilter or 1.0


class LogOddsAlign(OrientedAlign):
    """Mean-field alignment by the log-odds of the template's distances and orientations."""

    pair_score: Literal["log-odds"] = "log-odds"
    superposition: Weight = 1.0
    """How much nearness to the superposed sketch counts in the final alignment."""
    iterations: int = Field(default=2, ge=1, le=100)
    finalists: int = Field(default=24, ge=1, le=100_000)
    """So many of the shortlist are always aligned, and the others only while they can change the answer."""

    def aligner(self, window: "Window", scan: Scan, bundle: "Bundle") -> Aligner:
        from discover_core.methods.discover.log_odds import LogOdds, ReferenceAligner

        if self == LogOddsAlign(finalists=self.finalists) and not scan.neighbourhood:
            return ReferenceAligner(window)
        return LogOdds(window, self, scan.neighbourhood)

    def for_one_domain(self) -> Self:
        """With half the finalists."""
        return self.model_copy(update={"finalists": (self.finalists + 1) // 2})

    def matches(
        self, aligner: "LogOdds", templates: Sequence[int], library: "Library", threads: int
    ) -> dict[int, "Match"]:
        """Those of the finalists, and of the later templates that earn an alignment."""
        from discover_core.methods.discover.rounds import in_rounds

        def attempt(least: float, template: int) -> tuple[float, "Match | None"]:
            return aligner.attempt(library.chain(template), library.features_of(template), least)

        return in_rounds(templates, self.finalists, attempt, threads)


METHOD = Method(
    scan=LearnedScan(neighbourhood=False, shortlist=200, similar=40),
    align=LogOddsAlign(),
    ranking="learned",
    domains=True,
    supplied=0.3,
)
