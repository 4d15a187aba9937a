"""The things that a benchmark compares, as the config names them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from discover_core.errors import DiscoverError
from discover_core.options import Options

ORACLE = "oracle"
_OWN_KEYS = ("method", "settings", "builder", "protocol", "max_templates", "seed")
_OUTSIDE_KEYS = ("baseline", "alignments", "models")


@dataclass(frozen=True)
class Variant:
    """One of our methods with some settings; or another program, or a folder of its alignments or models."""

    options: Options
    baseline: str = ""
    alignments: str = ""
    models: str = ""
    subsets: tuple[str, ...] = ()
    """If any are named, it runs on these alone."""
    ablation_of: str = ""

    @property
    def is_ours(self) -> bool:
        """Whether its hits come from stage 2."""
        return not (self.baseline or self.alignments or self.models)


def _merged(base: Mapping[str, Any], entry: Mapping[str, Any]) -> dict[str, Any]:
    return {**base, **entry, "settings": base.get("settings", {}) | entry.get("settings", {})}


def _inherited(name: str, entries: Mapping[str, Any], trail: tuple[str, ...] = ()) -> dict[str, Any]:
    if name in trail or name not in entries:
        raise DiscoverError(f"variant {trail[-1]!r}: `ablation_of` must name another variant, not {name!r}")
    entry = entries[name]
    parent = _inherited(entry["ablation_of"], entries, (*trail, name)) if "ablation_of" in entry else {}
    return _merged(parent, entry)


def read_variants(config: Mapping[str, Any]) -> dict[str, Variant]:
    """The variants to run, in the config's order. An ablation has whatever it does not change of its parent."""
    entries = config.get("variants") or {method: {"method": method} for method in ("discover", "paper")}
    if unknown := set(config.get("only", [])) - entries.keys():
        raise DiscoverError(f"`only` names {min(unknown)!r}, which is none of {', '.join(entries)}")
    variants = {}
    for name in config.get("only", entries):
        entry = _merged(config.get("defaults", {}), _inherited(name, entries))
        outside = {key: entry[key] for key in _OUTSIDE_KEYS if key in entry}
        if len(outside) > 1:
            raise DiscoverError(f"variant {name!r}: choose one of {', '.join(outside)}")
        own = {key: entry[key] for key in _OWN_KEYS if key in entry}
        if outside:  # Another method's model owes nothing to our predictions, unless it asks for them.
            own["protocol"] = entries[name].get("protocol", "template")
        try:
            options = Options(**own)
        except DiscoverError as error:
            raise DiscoverError(f"variant {name!r}: {error}") from None
        subsets = tuple(sorted(entry.get("subsets", ())))
        variants[name] = Variant(options, **outside, subsets=subsets, ablation_of=entry.get("ablation_of", ""))
    return variants
