"""The things that a benchmark compares, as the config names them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from discover_core.benchmark.config import Config, VariantEntry
from discover_core.errors import DiscoverError
from discover_core.methods.protocol import Method
from discover_core.networks.bundle import digest
from discover_core.options import Options

SHARED_STAGES = ("predict", "scan", "align", "baseline", "judge", "find_domains")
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

    @property
    def searches(self) -> bool:
        """Whether it has hits. A folder of models has none, nor has a model from the prediction alone."""
        return not self.entry.models and self.entry.max_templates > 0

    @property
    def searches_unaided(self) -> bool:
        """Whether its alignments owe nothing to our predictions: HHsearch's take them, and the oracle's our scan."""
        return self.entry.baseline == "mmseqs" or bool(self.entry.alignments)

    def settings(self, stage: str) -> dict[str, Any]:
        """The settings that a stage reads: `predict`, `scan`, `align`, `build`, or any between those two."""
        method, every = self.method, self.method.settings()
        return {
            "predict": {"supplied": every.pop("supplied")},
            "scan": dict(method.scan),
            "align": dict(method.scan) | dict(method.align),
            "build": {key: getattr(self.entry, key) for key in ("builder", "protocol", "seed")},
        }.get(stage, every)

    def job(self, stage: str, everywhere: bool = False) -> str:
        """The name of its job of a stage. Variants that agree on all that the stage depends on share the job.

        With `everywhere`, the name that the job would have if the variant ran on every target.
        """
        entry, method = self.entry, self.method
        if stage == "predict":
            return f"supplied{round(100 * method.supplied)}-{digest(repr(method.supplied).encode())[:4]}"
        if stage not in SHARED_STAGES:
            return self.name
        key: tuple[object, ...] = (self.settings(stage), method.supplied, [] if everywhere else entry.subsets)
        if stage == "baseline" and entry.baseline != "oracle":  # No setting of ours reaches another program.
            key = (None if self.searches_unaided else method.supplied, key[-1])
        label = method.scan.vectors if stage == "scan" else method.align.pair_score
        if stage != "scan" and not self.is_ours:
            label, key = entry.baseline or "given", (*key, entry.alignments)
        return f"{label}-{digest(repr(key).encode())[:8]}"


def _merged(base: Mapping[str, Any], entry: VariantEntry) -> dict[str, Any]:
    own = {"against": ""} | entry.model_dump(exclude_unset=True)
    return {**base, **own, "settings": base.get("settings", {}) | entry.settings}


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
    named: dict[str, Sequence[str | None]] = {
        "only": config.only,
        "reference": [config.reference],
        "against": [e.against for e in entries.values()],
        "claims": [name for claim in config.claims.values() for one, rest in claim.items() for name in (one, *rest)],
    }
    ablated = [name for name, one in config.benchmarks.items() if 2 in one.tables]
    for key, names in named.items():
        if unknown := set(filter(None, names)) - entries.keys():
            raise DiscoverError(f"`{key}` names {min(unknown)!r}, which is none of {', '.join(entries)}")
    variants = {}
    for name in config.only or entries:
        values = _inherited(name, entries, _merged({}, config.defaults))
        if len(outside := [key for key in _OUTSIDE if values.get(key)]) > 1:
            raise DiscoverError(f"variant {name!r}: choose one of {', '.join(outside)}")
        if outside and "protocol" not in entries[name].model_fields_set:
            values["protocol"] = "template"  # Another method's model owes nothing to our predictions, unless it asks.
        if values.get("ablation_of") and not values.get("subsets") and 0 < len(ablated) < len(config.benchmarks):
            values["subsets"] = ablated
        entry = VariantEntry.model_validate(values | {"subsets": sorted(values.get("subsets", []))})
        if not entry.max_templates and (outside or (entry.protocol, entry.builder) != ("predicted", "builtin")):
            raise DiscoverError(
                f"variant {name!r}: only the built-in builder with `protocol: predicted` needs no template"
            )
        try:
            method = Options(method=entry.method, settings=entry.settings).resolved_method()
        except DiscoverError as error:
            raise DiscoverError(f"variant {name!r}: {error}") from None
        changes = (_UNJUDGED if outside else {}) | ({"supplied": 1.0} if entry.baseline == "hhsearch" else {})
        variants[name] = Variant(name, entry, method.changed(changes | ({} if has_inputs else {"supplied": 0.0}), []))
    return variants
