"""Everything that a user can choose about a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import date
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from annotated_types import Ge, Interval

from discover_core.errors import DiscoverError
from discover_core.methods import DEFAULT_METHOD, make_method
from discover_core.networks.bundle import SHIPPED_WEIGHTS, Bundle
from discover_core.work import available_cores

if TYPE_CHECKING:
    from discover_core.methods.protocol import Method

Location = str | PathLike[str]
Builder = Literal["builtin", "modeller"]
Protocol = Literal["predicted", "template"]
"""Build with predicted distances, orientations and secondary structure; or from the templates alone."""
Device = Literal["auto", "cpu", "cuda"]
_HINTS = dict.fromkeys(("max_identity", "min_probability"), "It is a fraction: 0.3 for 30%.")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The fields have the names of the command line's options."""

    library: Location | None = None
    """By default the starter library."""
    method: str = DEFAULT_METHOD
    settings: Mapping[str, object] = field(default_factory=dict)
    """Changes to the method's settings."""
    top: Annotated[int, Ge(1)] = 20
    """How many hits to report."""
    min_probability: Annotated[float, Interval(ge=0, le=1)] | None = None
    """Of those, only the hits that are at least this probable. The model is built from all."""
    max_evalue: Annotated[float, Ge(0)] | None = None
    """And only those with at most this E-value."""

    exclude: Location | None = None
    """A file with one template on each line, or `query<TAB>template` for that query alone."""
    max_identity: Annotated[float, Interval(ge=0, le=1)] | None = None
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
    max_templates: Annotated[int, Ge(1)] = 5
    """How many templates a model may use. Over 1, further domains add theirs."""
    builder: Builder = "builtin"
    protocol: Protocol = "predicted"
    seed: Annotated[int, Ge(0)] = 0

    language_model: str = ""
    weights: Location = SHIPPED_WEIGHTS
    device: Device = "auto"
    """Where the language model and the query networks run. `auto` takes a CUDA GPU if torch finds one."""
    threads: Annotated[int, Ge(1)] = field(default_factory=available_cores)

    def __post_init__(self) -> None:
        from discover_core.config import checked

        for name, value in checked(_model(), vars(self)):
            object.__setattr__(self, name, value)
        if not self.resolved_method().probabilities and (self.min_probability, self.max_evalue) != (None, None):
            raise DiscoverError("min_probability and max_evalue need the probabilities that the settings switch off")

    @property
    def bundle(self) -> Bundle:
        """The language model and the weights."""
        return Bundle(self.language_model, Path(self.weights), self.device)

    @property
    def supplied(self) -> dict[str, Path]:
        """The options that name the user's own files for the queries."""
        names = ("msa", "profile", "secondary", "geometry", "inputs")
        return {name: Path(place) for name in names if (place := getattr(self, name))}

    def resolved_method(self) -> "Method":
        """The method with the changes to its settings. Unless set, the shortlist and finalists grow to hold `top`."""
        own = make_method(self.method, self.settings).settings()
        grown = {key: self.top for key in ("shortlist", "finalists") if own.get(key, self.top) < self.top}
        return make_method(self.method, {**grown, **self.settings})


@cache
def _model() -> Any:
    """The fields as a pydantic model. It is made on first use, so that `--help` need not import pydantic."""
    from pydantic import Field, create_model

    kinds: dict[str, Any] = {one.name: (one.type, Field(description=_HINTS.get(one.name))) for one in fields(Options)}
    return create_model("Options", **kinds)
