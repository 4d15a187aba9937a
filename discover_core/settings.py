"""A method, or an ablation of one, is a named set of settings."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from discover_core.errors import DiscoverError


@dataclass(frozen=True)
class ScanSettings:
    """Stage 1. The weights and gap costs are Eq 2's and apply to `vectors = profile`; 0 switches a term off."""

    vectors: str = "learned"
    neighbourhood: bool = False
    shortlist: int = 200
    prefilter: float = 0.04
    """The share of a large library that passes the prefilter, which needs learned vectors."""
    profile: float = 1.0
    secondary: float = 0.66
    structure_profile: float = 0.39
    accessibility: float = 1.6
    phi: float = 0.19
    psi: float = 0.19
    hydrophobic: float = 0.31
    shift: float = 0.99
    gap_open: float = 7.01
    gap_extend: float = 0.55


@dataclass(frozen=True)
class Settings(ScanSettings):
    """Both stages. `distance` and `orientation` scale stage 2's terms; 0 switches one off."""

    pair_score: str = "log-odds"
    distance: float = 1.0
    orientation: float = 1.0
    superposition: float = 1.0
    """With log-odds: how much nearness to the fold built from the predictions counts in the final alignment."""
    iterations: int = 3
    ranking: str = "learned"
    band: int = 64
    """With TreeCRF: how many states each template position keeps."""
    decoding: str = "posterior"
    domains: bool = True
    """Whether to search again on what a confident hit leaves out."""
    supplied: float = 0.3
    """The share that a user's own file takes of the matching prediction."""

    @property
    def uses_geometry(self) -> bool:
        """Whether stage 2 has any term left."""
        return bool(self.distance or self.orientation)

    @property
    def networks(self) -> tuple[str, ...]:
        """The weights that stage 2 reads."""
        return ("judge", "treecrf") if self.pair_score == "treecrf" else ("judge",)

    def scan(self) -> ScanSettings:
        """The part that stage 1 depends on."""
        return ScanSettings(**{field.name: getattr(self, field.name) for field in fields(ScanSettings)})


METHODS = {
    "discover": Settings(),
    "paper": Settings(
        vectors="profile",
        neighbourhood=True,
        shortlist=50,
        pair_score="eq6",
        iterations=20,
        ranking="z",
        domains=False,
        supplied=1.0,
    ),
    "treecrf": Settings(shortlist=50, pair_score="treecrf", orientation=0.0),
}
DEFAULT_METHOD = "discover"
BUILDERS = ("builtin", "modeller")
PROTOCOLS = ("predicted", "template")
"""Build with predicted distances, orientations and secondary structure; or from the templates alone."""
WIDEST_BAND = 512

_CHOICES = {
    "vectors": ("learned", "profile"),
    "pair_score": ("log-odds", "eq6", "treecrf"),
    "decoding": ("posterior", "viterbi"),
    "ranking": ("learned", "z"),
}
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_RANGES = {
    "shortlist": (1, 100_000),
    "iterations": (1, 100),
    "band": (8, WIDEST_BAND),
    "shift": (-10, 10),
    "gap_open": (0, 100),
    "supplied": (0, 1),
    "prefilter": (0, 1),
}


def _parse(name: str, value: object, default: Any) -> Any:
    text = str(value).strip().lower()
    choices = _BOOLEANS if isinstance(default, bool) else {choice: choice for choice in _CHOICES.get(name, ())}
    if choices:
        if text not in choices:
            raise DiscoverError(f"the setting {name} is one of {', '.join(choices)}, not {value!r}")
        return choices[text]
    low, high = _RANGES.get(name, (0, 10))
    try:
        number = type(default)(_BOOLEANS.get(text, text))
    except ValueError:
        number = math.nan
    if not low <= number <= high:
        kind = "whole number" if isinstance(default, int) else "number"
        raise DiscoverError(f"the setting {name} is a {kind} from {low} to {high}, not {value!r}")
    return number


def make_settings(method: str = DEFAULT_METHOD, changes: Mapping[str, object] | None = None) -> Settings:
    """A method's settings with some changed. Values may be given as text.

    >>> make_settings("paper", {"orientation": "off"}).orientation
    0.0
    """
    if method not in METHODS:
        raise DiscoverError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    known, changes = asdict(METHODS[method]), changes or {}
    if unknown := changes.keys() - known.keys():
        raise DiscoverError(f"unknown setting {min(unknown)!r}; choose from {', '.join(known)}")
    return replace(METHODS[method], **{name: _parse(name, value, known[name]) for name, value in changes.items()})
