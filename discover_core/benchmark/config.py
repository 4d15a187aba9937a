"""The pipeline's config. `python -m discover_core.benchmark.config` prints it as config/schema.yaml."""

from datetime import date
from typing import Annotated, Any, Literal

from pydantic import Field

from discover_core.config import Count, Fraction, Settings
from discover_core.methods import METHODS, make_method
from discover_core.options import Builder, Device, Protocol
from discover_core.training.config import Training

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
BUNDLED = "bundled:"
"""A sheet whose path starts with this lies in the workflow's benchmarks/targets/."""


def _describe_settings(schema: dict[str, Any]) -> None:
    """Each method's own settings, with its defaults."""
    schema["anyOf"] = []
    for name, method in zip(METHODS, map(make_method, METHODS), strict=True):
        parts = (type(method.scan), type(method.align), type(method))
        known = {key: value for part in parts for key, value in part.model_json_schema()["properties"].items()}
        own = {key: known[key] | {"default": value} for key, value in method.settings().items()}
        schema["anyOf"].append({"title": name, "properties": own})


class VariantEntry(Settings):
    """One of our methods with some settings; or another program, or a folder of its alignments or models."""

    method: str = METHODS[0]
    settings: dict[str, Any] = Field(default={}, json_schema_extra=_describe_settings)
    """Changes to the method's settings. A weight can also be `on` or `off`."""
    builder: Builder = "builtin"
    protocol: Protocol = "predicted"
    max_templates: int = Field(default=5, ge=0)
    """With 0 nothing is searched, and the model comes from the prediction alone."""
    seed: int = Field(default=0, ge=0)
    baseline: Literal["hhsearch", "mmseqs", "oracle"] | None = None
    alignments: str | None = None
    """A folder of another method's two-row aligned FASTA files."""
    models: str | None = None
    """A folder of another method's models."""
    subsets: list[str] = Field(default=[])
    """Run on these subsets or benchmarks alone."""
    if_installed: bool = False
    """Leave the variant out, with a notice, if its baseline's program is not installed."""
    against: str = ""
    """The variant that it is tested against. By default its parent, or else the config's `reference`."""
    ablation_of: str = ""
    """The variant that this one changes and is compared with."""


class Scope(Settings):
    """In place of a target sheet, take the targets from a labelled library of domains."""

    labels: str
    """A table with the columns id, sccs and perhaps split."""
    queries: str | None = None
    """A table of id and set. By default every domain with relatives."""
    split: str | None = None
    """Take the queries of this split alone."""
    sets: list[Literal["hard", "very_hard", "sensitivity", "fold_absent", "decoys", "pairs"]] = Field(
        default=["hard", "very_hard", "sensitivity"], min_length=1
    )
    pairs: Count = 300
    """How many pairs of remote relatives to align."""


class Exclude(Settings):
    """The templates that no variant may use."""

    list: str | None = None
    """As for `discover thread --exclude`."""
    max_identity: Fraction = 0.3
    """1 leaves out none."""
    blast_evalue: Annotated[float, Field(gt=0)] | None = None
    before: date | None = None
    """A date such as 2018-12-08, quoted or not."""
    keep_undated: bool = False


class Draw(Settings):
    """A set of targets that a rule draws, and writes to sheets/ under the results."""

    sheet: str | None = None
    """The candidates. By default the library's templates."""
    table: str | None = None
    """Of those templates, only the ones in this table of `id` and perhaps `split` and `cluster`."""
    split: str | None = None
    """And only this split of the table."""
    count: Count | None = None
    """How many to draw. By default every candidate that passes."""
    lengths: tuple[Count, Count] = (50, 500)
    max_identity: Fraction = 0.25
    """Between any two of the targets."""
    seed: int = Field(default=0, ge=0)
    subsets: dict[str, Count] = Field(default={})
    """From the easiest to the hardest, each with its share of the targets. Difficulty is blastp's best E-value."""


class TargetSet(Settings):
    """One of a run's benchmarks. It needs `targets`, `pairs` or `draw`, and takes the first of those that it has."""

    targets: str | None = None
    """A target sheet."""
    pairs: str | None = None
    """A table of queries and templates with reference alignments."""
    draw: Draw | None = None
    sequences: str | None = None
    """Like the next two, as the config's key of this name, which is the default."""
    natives: str | None = None
    inputs: str | None = None
    exclude: Exclude = Exclude()
    """Changes to the config's `exclude`."""
    tables: list[Literal[1, 2, 3]] = Field(default=[1, 2, 3])
    """Those that show it. Ablations run only on the benchmarks of table 2."""


class Download(Settings):
    """A public library, as `discover library download` makes it."""

    name: Annotated[str, Field(pattern=r"^[\w-]+$")] = "pdb"
    identity: Literal[30, 40, 50, 70, 90, 95, 100] | None = None
    before: date | None = None


class Config(Settings):
    """The pipeline's config. Paths are relative to the working directory."""

    results: str = "results"
    """The folder that everything is written to."""
    language_model: str = "650M"
    """650M, 35M, a Hugging Face name or a folder."""
    weights: str | None = None
    """A folder of retrained weights. By default the shipped ones."""
    device: Device = "auto"
    """Where the networks run. By default on a GPU if there is one."""
    shards: Count | None = None
    """The jobs of each stage. By default two for every 120 targets."""
    threads: Count | None = None
    """Of each job. By default the cores over the shards."""

    benchmarks: dict[Name, TargetSet] = Field(default={})
    """Several sets of targets, by name. Without these, `targets` or `scope`, the run is that of embedded.yaml."""
    most_targets: Count | None = None
    """Take no more than this from each benchmark, at random with a fixed seed."""
    targets: str | None = None
    """The sheet of a run that has one benchmark."""
    sequences: str | None = None
    """A FASTA file for the targets whose rows have no sequence."""
    natives: str | None = None
    """A folder of structures named after the targets whose rows name none."""
    inputs: str | None = None
    """A folder of alignments, other files or query folders, named after the targets."""
    downloads: str | None = None
    """Where natives from the PDB are kept. By default under the results."""
    scope: Scope | None = None

    templates: list[str] = Field(default=[])
    """Structure files, and folders and archives of them. By default the starter library."""
    library: str | None = None
    """A library that is built already. It goes before templates."""
    download: Download | None = None
    """A library to download, if there is neither `library` nor `templates`."""
    library_shards: Count = 1
    """Build the library of `templates` in so many jobs, and merge them."""
    library_parts: Count = 1
    """Split stage 1 into so many jobs, by template."""
    profiles: str | None = None
    """A folder of real profiles for HHsearch, named after the proteins."""
    index_profiles: bool = False
    """Whether our library takes the templates' profiles from there too."""
    exclude: Exclude = Exclude()

    variants: dict[Name, VariantEntry] = Field(default={})
    """What to compare, by name. By default discover and paper; with `benchmarks`, methods.yaml and ablations.yaml."""
    defaults: VariantEntry = VariantEntry()
    """What every variant has, unless it says otherwise."""
    only: list[str] = Field(default=[])
    """Run these variants alone."""
    reference: str | None = None
    """The variant that the methods are tested against. By default the first."""
    claims: dict[str, dict[Name, list[Name]]] = Field(default={})
    """For each claim: the variants that it says are better, each with those that it should beat."""
    training: Training | None = None

    def paths(self) -> list[tuple[str, str]]:
        """Every file and folder that the run reads, with its key."""
        keys = ["sequences", "natives", "inputs", "library", "profiles", "weights"] + ["targets"] * (not self.scope)
        places = [(key, getattr(self, key)) for key in keys] + [("exclude: list", self.exclude.list)]
        places += [("templates", path) for path in self.templates if not self.library]
        places += [(f"scope: {key}", getattr(self.scope, key, None)) for key in ("labels", "queries")]
        places += [
            (f"{n}: {key}", getattr(v, key)) for n, v in self.variants.items() for key in ("models", "alignments")
        ]
        for name, one in self.benchmarks.items():
            own = {key: getattr(one, key) for key in ("targets", "pairs", "sequences", "natives", "inputs")}
            own |= {"sheet": one.draw.sheet, "table": one.draw.table} if one.draw and not one.targets else {}
            places += [(f"{name}: {key}", path) for key, path in (own | {"list": one.exclude.list}).items()]
        return [(key, path) for key, path in places if path and not path.startswith(BUNDLED)]


def format_schema() -> str:
    """The JSON Schema of `Config`, as YAML."""
    import yaml
    from pydantic.json_schema import GenerateJsonSchema

    class WithoutTitles(GenerateJsonSchema):
        def field_title_should_be_set(self, schema: Any) -> bool:
            return False

    schema = Config.model_json_schema(schema_generator=WithoutTitles)
    text = yaml.safe_dump(schema, sort_keys=False, default_flow_style=None, width=120, allow_unicode=True)
    return f"# Made by: python -m discover_core.benchmark.config > config/schema.yaml\n{text}"


if __name__ == "__main__":
    print(format_schema(), end="")
