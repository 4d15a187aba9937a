"""From a config to the benchmark that it describes: its shards of targets and its variants."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from discover_core.benchmark.config import Config
from discover_core.benchmark.targets import SOURCES, list_targets, split_into_shards
from discover_core.benchmark.variants import Variant, read_variants
from discover_core.config import checked
from discover_core.errors import DiscoverError
from discover_core.formats.files import stamp
from discover_core.networks.bundle import digest

_TARGETS_PER_SHARD = 60


def state_of(paths: Iterable[str | Path | None]) -> str:
    """Snakemake sees no change inside a folder, and is slow over thousands of files, so their state is a parameter."""
    return digest(*(stamp(Path(path)).encode() for path in paths if path))


class Benchmark:
    """`values` is the config as Snakemake read it, and `default_sheet` lists the targets if it does not."""

    def __init__(self, values: Mapping[str, Any], default_sheet: Path) -> None:
        self.config = config = checked(Config, values, "the config's ")
        for key, path in config.paths():
            if not Path(path).exists():
                raise DiscoverError(f"the config's `{key}` is {path}, which does not exist. See docs/pipeline.md.")
        self.sources = {"targets": str(default_sheet)} | config.model_dump(include=set(SOURCES), exclude_none=True)
        """The part of the config that lists the targets."""
        targets = list_targets(self.sources)
        natives = len({target.native for target in targets})
        self.shards = split_into_shards(targets, config.shards or 2 * -(-natives // (2 * _TARGETS_PER_SHARD)))
        self.variants = read_variants(config, any(target.inputs for target in targets))
        subsets = {subset for target in targets for subset in target.subsets}
        for name, variant in self.variants.items():
            if variant.entry.subsets and not subsets & set(variant.entry.subsets):
                raise DiscoverError(f"variant {name!r}: no target is in {', '.join(variant.entry.subsets)}")
        self.parents = {name: variant.entry.ablation_of for name, variant in self.variants.items()}
        self.reference = config.reference if config.reference in self.variants else next(iter(self.variants))

    def variant_of(self, job: str) -> Variant:
        """A variant that has a job of this name. All that share the job agree on everything that it reads."""
        stages = ("predict", "scan", "align", "judge")
        return self.variants.get(job) or next(v for v in self.variants.values() if job in map(v.job, stages))

    def state_of_shard(self, shard: int) -> str:
        """Changes with a shard's own targets and their files, and with no others."""
        files = state_of(path for target in self.shards[shard] for path in (target.native_file, *target.inputs))
        return digest(repr(self.shards[shard]).encode(), files.encode())
