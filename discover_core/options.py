"""Everything that a user can choose about a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from os import PathLike
from pathlib import Path

from discover_core.errors import DiscoverError
from discover_core.networks.bundle import SHIPPED_WEIGHTS, Bundle
from discover_core.settings import BUILDERS, DEFAULT_METHOD, PROTOCOLS, Settings, make_settings
from discover_core.work import available_cores

Location = str | PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Options:
    """The fields have the names of the command line's options."""

    library: Location | None = None
    """By default the starter library."""
    method: str = DEFAULT_METHOD
    settings: Mapping[str, object] = field(default_factory=dict)
    """Changes to the method's settings."""
    top: int = 20

    exclude: Location | None = None
    """A file with one template on each line, or `query<TAB>template` for that query alone."""
    max_identity: float | None = None
    """Templates more identical to the query than this fraction are left out."""
    before: date | None = None
    """Only templates released before this day are used."""
    keep_undated: bool = False
    """Whether `before` lets templates without a release date through."""

    msa: Location | None = None
    """Like the next four: a file for the one query, or a folder of files that are named after the queries."""
    profile: Location | None = None
    secondary: Location | None = None
    geometry: Location | None = None
    inputs: Location | None = None
    """Files of any of those kinds, or query folders of the authors' program."""
    sequence_database: Location | None = None
    """A FASTA file to make alignments from, for the queries that have none."""

    model: bool = True
    max_templates: int = 5
    """How many templates a model may use. Over 1, further domains add theirs."""
    builder: str = BUILDERS[0]
    protocol: str = PROTOCOLS[0]
    seed: int = 0

    language_model: str = ""
    weights: Location = SHIPPED_WEIGHTS
    threads: int = field(default_factory=available_cores)

    def __post_init__(self) -> None:
        self.resolved_settings()
        if self.max_identity is not None and not 0 <= self.max_identity <= 1:
            raise DiscoverError(f"max_identity is a fraction from 0 to 1 (0.3 for 30%), not {self.max_identity}")
        for name, least in (("top", 1), ("max_templates", 1), ("threads", 1), ("seed", 0)):
            if getattr(self, name) < least:
                raise DiscoverError(f"{name} is at least {least}, not {getattr(self, name)}")
        for name, choices in (("builder", BUILDERS), ("protocol", PROTOCOLS)):
            if getattr(self, name) not in choices:
                raise DiscoverError(f"{name} is one of {', '.join(choices)}, not {getattr(self, name)!r}")

    @property
    def bundle(self) -> Bundle:
        """The language model and the weights."""
        return Bundle(self.language_model, Path(self.weights))

    @property
    def supplied(self) -> dict[str, Path]:
        """The options that name the user's own files for the queries."""
        names = ("msa", "profile", "secondary", "geometry", "inputs")
        return {name: Path(place) for name in names if (place := getattr(self, name))}

    def resolved_settings(self) -> Settings:
        """The method's settings with the changes. Unless it is set, the shortlist grows to hold `top`."""
        settings = make_settings(self.method, self.settings)
        return (
            settings if "shortlist" in self.settings else replace(settings, shortlist=max(settings.shortlist, self.top))
        )
