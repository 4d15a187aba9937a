"""The things that a benchmark compares, as the config names them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from discover_core.benchmark.config import Config, VariantEntry
from discover_core.errors import DiscoverError
from discover_core.methods.protocol import Method
from discover_core.networks.bundle import digest
from discover_core.options import Options

_OUTSIDE = ("baseline", "alignments", "models")
_UNJUDGED = {"ranking": "z", "probabilities": False, "domains": False}
"""Our classifier has no say in another program's order or model."""


@dataclass(frozen=True)
class Variant:
    """An entry of the config, with all that it inherits."""

    name: str
    entry: VariantEntry
    method: Method
    """For another program, this says only how its alignments go on to the builder, and what the oracle searches."""

    @property
    def is_ours(self) -> bool:
        """Whether its alignments come from our stage 2."""
        return not any(getattr(self.entry, key) for key in _OUTSIDE)

    def settings(self, stage: str) -> dict[str, Any]:
        """The settings that a stage reads: `predict`, `scan`, `align`, `build`, or any between those two."""
        method, every = self.method, self.method.settings()
        return {
            "predict": {"supplied": every.pop("supplied")},
            "scan": dict(method.scan),
            "align": dict(method.scan) | dict(method.align),
            "build": {key: getattr(self.entry, key) for key in ("builder", "protocol", "seed")},
        }.get(stage, every)

    def job(self, stage: str) -> str:
        """The name of its job of a stage. Variants that agree on all that the stage depends on share the job."""
        if stage == "predict":
            return f"supplied{round(100 * self.method.supplied)}-{digest(repr(self.method.supplied).encode())[:4]}"
        if stage != "scan" and not (self.is_ours and stage in ("align", "judge", "find_domains")):
            return self.name
        label = self.method.scan.vectors if stage == "scan" else self.method.align.pair_score
        return f"{label}-{digest(repr((self.settings(stage), self.method.supplied, self.entry.subsets)).encode())[:8]}"


def _merged(base: Mapping[str, Any], entry: VariantEntry) -> dict[str, Any]:
    return {**base, **entry.model_dump(exclude_unset=True), "settings": base.get("settings", {}) | entry.settings}


def _inherited(name: str, entries: Mapping[str, VariantEntry], base: dict[str, Any], *trail: str) -> dict[str, Any]:
    if name in trail or name not in entries:
        raise DiscoverError(f"variant {trail[-1]!r}: `ablation_of` must name another variant, not {name!r}")
    parent = entries[name].ablation_of
    return _merged(_inherited(parent, entries, base, *trail, name) if parent else base, entries[name])


def read_variants(config: Config, has_inputs: bool) -> dict[str, Variant]:
    """The variants to run, in the config's order. An ablation has whatever it does not change of its parent.

    Unless some target `has_inputs` of its own, the setting `supplied` changes nothing, and all share one prediction.
    """
    entries = config.variants or {method: VariantEntry(method=method) for method in ("discover", "paper")}
    for key, names in (("only", config.only), ("reference", filter(None, [config.reference]))):
        if unknown := set(names) - entries.keys():
            raise DiscoverError(f"`{key}` names {min(unknown)!r}, which is none of {', '.join(entries)}")
    variants = {}
    for name in config.only or entries:
        values = _inherited(name, entries, _merged({}, config.defaults))
        if len(outside := [key for key in _OUTSIDE if values.get(key)]) > 1:
            raise DiscoverError(f"variant {name!r}: choose one of {', '.join(outside)}")
        if outside and "protocol" not in entries[name].model_fields_set:
            values["protocol"] = "template"  # Another method's model owes nothing to our predictions, unless it asks.
        entry = VariantEntry.model_validate(values | {"subsets": sorted(values.get("subsets", []))})
        try:
            method = Options(method=entry.method, settings=entry.settings).resolved_method()
        except DiscoverError as error:
            raise DiscoverError(f"variant {name!r}: {error}") from None
        changes = (_UNJUDGED if outside else {}) | ({"supplied": 1.0} if entry.baseline == "hhsearch" else {})
        variants[name] = Variant(name, entry, method.changed(changes | ({} if has_inputs else {"supplied": 0.0}), []))
    return variants
