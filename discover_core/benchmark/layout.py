"""What the tables and figures must know of a run's variants and benchmarks."""

from pydantic import Field

from discover_core.config import Settings


class VariantRow(Settings):
    """How a variant is shown."""

    parent: str = ""
    """The variant that it is an ablation of."""
    against: str = ""
    """The variant that it is tested against."""
    protocol: str = ""
    """What its models are built from, in words."""
    is_baseline: bool = False


class BenchmarkPart(Settings):
    """How a benchmark is shown."""

    label: str
    tables: tuple[int, ...] = (1, 2, 3)
    sheet: str = ""
    """The file that lists its targets. A first line `# Set: ...` says where they came from."""
    exclusions: str = ""
    """In words."""
    most: int | None = None
    """The config's `most_targets`."""


class Layout(Settings):
    """The variants and benchmarks in their order, by name."""

    variants: dict[str, VariantRow]
    benchmarks: dict[str, BenchmarkPart]
    claims: dict[str, dict[str, list[str]]] = Field(default={})
    """As in the config."""
    not_installed: tuple[str, ...] = ()
    """The variants that were left out for want of their program."""

    def against(self, *, ablations: bool = True) -> dict[str, str]:
        """What each variant is tested against: of all, or of those that are no `ablations`."""
        return {name: row.against for name, row in self.variants.items() if ablations or not row.parent}
