"""What a method is made of. This imports nothing slow, since settings are checked before any work."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self, TypeVar

from pydantic import model_validator

from discover_core.config import Fraction, Settings, Weight, checked
from discover_core.errors import DiscoverError
from discover_core.search.settings import Scan
from discover_core.work import in_threads

if TYPE_CHECKING:
    from discover_core.features.template import TemplateFeatures
    from discover_core.library.index import Library
    from discover_core.networks.bundle import Bundle
    from discover_core.records import Chain
    from discover_core.records.stages import Match, Window

Part = TypeVar("Part", bound=Settings)


class Aligner(Protocol):
    """Holds what it needs of one query."""

    def align(self, chain: "Chain", features: "TemplateFeatures") -> "Match":
        """Align the query to one template. Several threads may call this at once."""


class Align(Settings):
    """A way to align a query to a template in stage 2, with its settings."""

    networks: ClassVar[tuple[str, ...]] = ()
    """The weights of the bundle that the aligner reads."""
    pair_score: str
    """The name of this aligner."""
    distance: Weight = 1.0
    """Scales the term in predicted distances."""

    @abstractmethod
    def aligner(self, window: "Window", scan: Scan, bundle: "Bundle") -> Aligner:
        """The aligner of one window of a query, whose shortlist came from `scan`."""

    def matches(self, aligner: Any, templates: Sequence[int], library: "Library", threads: int) -> dict[int, "Match"]:
        """What its `aligner` makes of a shortlist, by template and in the same order. Here, all are aligned."""
        found = in_threads(lambda at: aligner.align(library.chain(at), library.features_of(at)), templates, threads)
        return dict(zip(templates, found, strict=True))

    def for_one_domain(self) -> Self:
        """The settings for the further search of one domain, whose hits add to those of the whole query."""
        return self

    @property
    def uses_geometry(self) -> bool:
        """Whether any term in distances or orientations is left on. Without one, Eq 7's Z score is 0."""
        return bool(self.distance)


class OrientedAlign(Align):
    """An aligner that has a term in orientations beside that in distances."""

    orientation: Weight = 1.0
    """Scales the term in predicted orientations."""

    @property
    def uses_geometry(self) -> bool:
        return bool(self.distance or self.orientation)


def _value(text: object, before: object) -> object:
    """A setting as typed. For a weight, `off` is 0, and `on` is the method's own value."""
    word = str(text).strip().lower()
    if isinstance(before, float) and word in ("on", "true", "yes", "off", "false", "no"):
        return (before or 1.0) if word in ("on", "true", "yes") else 0.0
    return word if isinstance(text, str) else text


def _changed(part: Part, changes: Mapping[str, object]) -> Part:
    values = {key: _value(changes[key], value) if key in changes else value for key, value in part}
    return checked(type(part), values, "the setting ")


def _borrowed(part: Part, key: str, changes: Mapping[str, object], others: Sequence[Part]) -> Part:
    """The part that the setting `key` names, which may be another method's. It keeps the settings that both have."""
    kinds = {getattr(other, key): other for other in (*others, part)}
    if (kind := _value(changes.get(key, getattr(part, key)), "")) not in kinds:
        raise DiscoverError(f"the setting {key} is one of {', '.join(kinds)}, not {changes[key]!r}")
    return _changed(kinds[kind], {name: value for name, value in part if name != key})


class Method(Settings):
    """Everything that decides a query's hits."""

    scan: Scan
    align: Align
    ranking: Literal["learned", "z"]
    """Order and weigh templates by the hit classifier; or order them by Eq 1, and build from the first alone."""
    probabilities: bool = True
    """Whether hits get a probability, an E-value, an expected TM-score and reliabilities."""
    domains: bool
    """Whether to cut the query into domains, and search each."""
    supplied: Fraction
    """The share that a user's own file takes of the matching prediction."""

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        if not self.probabilities and (self.domains or self.ranking == "learned"):
            raise ValueError("probabilities=off needs ranking=z and domains=off")
        return self

    def settings(self) -> dict[str, Any]:
        """Every setting by name, as `--set` takes them."""
        return dict(self.scan) | dict(self.align) | {key: value for key, value in self if key not in ("scan", "align")}

    def changed(self, changes: Mapping[str, object], others: Sequence["Method"]) -> "Method":
        """With these settings changed. `vectors` and `pair_score` can name a stage of one of the `others`."""
        scan = _borrowed(self.scan, "vectors", changes, [other.scan for other in others])
        align = _borrowed(self.align, "pair_score", changes, [other.align for other in others])
        method = self.model_copy(update={"scan": _changed(scan, changes), "align": _changed(align, changes)})
        if unknown := changes.keys() - method.settings().keys():
            raise DiscoverError(
                f"unknown setting {min(unknown)!r} for this method; it has {', '.join(method.settings())}"
            )
        return _changed(method, changes)
