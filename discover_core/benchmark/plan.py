"""From a config to the run that it describes: its benchmarks, its shards of targets and its variants."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from discover_core.benchmark.config import BUNDLED, Config, Draw, Exclude, TargetSet, VariantEntry
from discover_core.benchmark.layout import BenchmarkPart, Layout, VariantRow
from discover_core.benchmark.targets import (
    Source,
    all_targets,
    files_of,
    list_targets,
    protein_of,
    split_into_shards,
    structures_in,
)
from discover_core.benchmark.variants import SHARED_STAGES, Variant, read_variants
from discover_core.config import checked
from discover_core.errors import DiscoverError
from discover_core.formats.fasta import read_queries
from discover_core.formats.files import plain_stem, stamp
from discover_core.formats.ids import match_ids
from discover_core.formats.targets import Target, subset_names
from discover_core.networks.bundle import digest
from discover_core.supplied.files import files_by_query

_TARGETS_PER_SHARD = 60
_PROGRAMS = {"hhsearch", "mmseqs"}
_FILES = ("sequences", "natives", "inputs")


def state_of(paths: Iterable[str | Path | None]) -> str:
    """Snakemake sees no change inside a folder, and is slow over thousands of files, so their state is a parameter."""
    return digest(*(stamp(Path(path)).encode() for path in paths if path))


def _with_defaults(values: Mapping[str, Any], folder: Path) -> Config:
    """A config that lists no targets is the embedded one, and `benchmarks` without variants get the paper's."""

    def shipped(name: str) -> dict[str, Any]:
        return yaml.safe_load((folder / f"{name}.yaml").read_text())

    config = checked(Config, values, "the config's ")
    if config.benchmarks and (config.targets or config.scope):
        raise DiscoverError("the config has `benchmarks`, so its `targets` or `scope` has no place. Choose one.")
    if not (config.benchmarks or config.targets or config.scope):
        return _with_defaults(shipped("embedded") | {key: one for key, one in values.items() if one}, folder)
    if config.benchmarks and not config.variants:
        methods, has_table_2 = shipped("methods"), any(2 in one.tables for one in config.benchmarks.values())
        ablations = shipped("ablations") if has_table_2 else {}
        merged = {key: ablations.get(key, {}) | methods[key] | values.get(key, {}) for key in ("claims", "defaults")}
        merged["variants"] = methods["variants"] | ablations.get("variants", {})
        return checked(Config, {**values, **merged}, "the config's ")
    return config


def _protocol(entry: VariantEntry) -> str:
    """What a variant's models are built from."""
    if entry.models:
        return "its own models"
    templates = {0: "no template", 1: "1 template"}.get(entry.max_templates, f"up to {entry.max_templates} templates")
    return templates + " + predictions" * (entry.protocol == "predicted") + " (MODELLER)" * (entry.builder != "builtin")


def _in_words(rules: Exclude) -> str:
    words = [f"over {rules.max_identity:.0%} identical"] * (rules.max_identity < 1)
    words += [f"found by blastp with an E-value under {rules.blast_evalue}"] * bool(rules.blast_evalue)
    words += [f"released on or after {rules.before}"] * bool(rules.before)
    return ", or ".join(words + [f"in {rules.list}"] * bool(rules.list))


class Plan:
    """What a run does. Nothing here reads a structure or the library, which rules may have yet to make.

    Args:
        values: The config as Snakemake read it.
        root: The workflow's folder.
        has_programs: Whether the jobs will have every baseline's program, whatever is installed here.

    Attributes:
        sources: By benchmark, what lists its targets. A config without `benchmarks` has one, whose name is empty.
        draws: The benchmarks whose sheets a rule draws, and `candidates` what those are drawn from.
        rules: Each benchmark's exclusions.
        shards: Each shard's targets, but for those that are yet to be drawn.
    """

    def __init__(self, values: Mapping[str, Any], root: Path, has_programs: bool = False) -> None:
        self.config = config = _with_defaults(values, root / "config")
        for key, path in config.paths():
            if not Path(path).exists():
                raise DiscoverError(f"the config's `{key}` is {path}, which does not exist. See docs/pipeline.md.")
        self._root, self._sets = root, config.benchmarks or {"": TargetSet(targets=config.targets)}
        self.sources, self.candidates = dict[str, Source](), dict[str, Source]()
        self.draws, self.rules = dict[str, Draw](), dict[str, Exclude]()
        # Listed benchmarks come first, so that their targets' shards do not depend on what is drawn.
        for name, one in sorted(self._sets.items(), key=lambda item: not (item[1].targets or item[1].pairs)):
            self._add(name, one)
        listed = {name: source for name, source in self.sources.items() if name not in self.draws}
        self.listed = listed | {name: source for name, source in self.candidates.items() if "targets" in source}
        """The sources of all the targets and candidates that are known before any job has run."""
        known = {name: list_targets(source) for name, source in self.listed.items()}
        targets = all_targets(listed)
        natives = len({target.native for target in targets})
        natives += sum(draw.count or len(known.get(name, "?")) for name, draw in self.draws.items())
        shards = min(config.shards or 2 * -(-natives // (2 * _TARGETS_PER_SHARD)), natives)
        self.shards = split_into_shards(targets, shards)

        every = [target for own in known.values() for target in own]
        has_inputs = any(target.inputs for target in every) or any("inputs" in self.sources[n] for n in self.draws)
        variants = read_variants(config, has_inputs)
        optional = {name: one.entry.baseline for name, one in variants.items() if one.entry.if_installed}
        programs = {name: program for name, program in optional.items() if program in _PROGRAMS}
        self.not_installed = [name for name, program in programs.items() if not (has_programs or shutil.which(program))]
        self.variants = {name: one for name, one in variants.items() if name not in self.not_installed}
        if not self.variants:
            raise DiscoverError(
                f"the programs of {', '.join(variants)} are not installed, and there is no other variant"
            )
        self._check_subsets(every)
        self._check_files(known, targets + every)
        self.profiled = int(bool(config.profiles and files_by_query(Path(config.profiles), [t.id for t in every])))
        """Whether a target has a file in `profiles`. If none has, a template must."""

    def _path(self, sheet: str) -> str:
        is_bundled = sheet.startswith(BUNDLED)
        return str(self._root / "benchmarks/targets" / sheet.removeprefix(BUNDLED)) if is_bundled else sheet

    def _add(self, name: str, one: TargetSet) -> None:
        config = self.config
        files = {key: path for key in _FILES if (path := getattr(one, key) or getattr(config, key))}
        self.rules[name] = config.exclude.model_copy(update=one.exclude.model_dump(exclude_unset=True))
        most = {"most": config.most_targets} if config.most_targets else {}
        if config.scope:
            self.sources[name] = files | most | {"scope": config.scope.model_dump(exclude_none=True)}
        elif sheet := one.targets or one.pairs:
            self.sources[name] = files | most | {"targets" if one.targets else "pairs": self._path(sheet)}
        elif draw := one.draw:
            count = min(filter(None, (draw.count, config.most_targets)), default=None)
            self.draws[name] = draw.model_copy(update={"count": count})
            self.candidates[name] = files | {"targets": self._path(draw.sheet)} if draw.sheet else {}
            drawn = f"{config.results}/sheets/{name}{'' if draw.subsets else '.drawn'}.tsv"
            self.sources[name] = {"targets": drawn} | {key: files[key] for key in files if key == "inputs"}
        else:
            raise DiscoverError(f"the benchmark {name!r} needs `targets`, `pairs` or `draw`")

    def _check_subsets(self, targets: list[Target]) -> None:
        subsets = {*self.sources, *(subset for target in targets for subset in target.subsets)}
        subsets |= {subset for draw in self.draws.values() for cell in draw.subsets for subset in subset_names(cell)}
        for name, variant in self.variants.items():
            if variant.entry.subsets and not subsets & set(variant.entry.subsets):
                raise DiscoverError(f"variant {name!r}: no target is in {', '.join(variant.entry.subsets)}")

    def _check_files(self, known: Mapping[str, list[Target]], targets: list[Target]) -> None:
        """A file or folder that matches no target is a mistake. Targets that are drawn from the library might match."""
        served, unknown = defaultdict[tuple[str, str], list[Target]](list), self.sources.keys() - known.keys()
        for name, source in self.listed.items():
            for key in set(_FILES) & source.keys():
                if not any(self.sources[other].get(key) == source[key] for other in unknown):
                    served[key, source[key]] += known[name]
        for variant in self.variants.values():
            for key in ("models", "alignments"):
                if (path := getattr(variant.entry, key)) and not unknown:
                    served[key, path] = targets
        for (key, path), own in served.items():
            ids = [target.id for target in own]
            if key == "sequences":
                found = any(match_ids(ids, [query.name for query in read_queries(Path(path))]).values())
            elif key == "natives":
                found = any(match_ids(ids, map(plain_stem, structures_in(path))).values())
            else:
                proteins = list(map(protein_of, own))
                found = bool(files_by_query(Path(path), proteins) if key == "inputs" else files_of(own, Path(path)))
            if not found:
                raise DiscoverError(
                    f"the config's `{key}`, {path}, has nothing that is named after a target, such as {ids[0]!r}"
                )

    @property
    def layout(self) -> Layout:
        """For the tables and figures."""
        config, rows, parts = self.config, {}, {}
        reference = config.reference if config.reference in self.variants else next(iter(self.variants))
        for name, variant in self.variants.items():
            entry = variant.entry
            rows[name] = VariantRow(
                parent=entry.ablation_of,
                against=entry.against or entry.ablation_of or str(reference),
                protocol=_protocol(entry),
                is_baseline=not variant.is_ours,
            )
        for name, one in self._sets.items():
            source = self.sources[name]
            sheet = config.scope.labels if config.scope else source.get("targets") or source["pairs"]
            parts[name] = BenchmarkPart(
                label=name or plain_stem(Path(sheet)),
                tables=tuple(one.tables),
                sheet=sheet,
                exclusions=_in_words(self.rules[name]),
                most=source.get("most"),
            )
        return Layout(variants=rows, benchmarks=parts, claims=config.claims, not_installed=tuple(self.not_installed))

    @property
    def programs(self) -> set[str]:
        """The baselines that search a database of their own."""
        return _PROGRAMS & {one.entry.baseline for one in self.variants.values()}

    @property
    def unaided_jobs(self) -> list[str]:
        """The jobs of rule `baseline` that need no prediction."""
        return sorted({self.job(one, "baseline") for one in self.variants.values() if one.searches_unaided})

    def job(self, variant: Variant, stage: str) -> str:
        """The name of a variant's job. If it runs on some targets alone, another's job over all of them may serve."""
        whole = variant.job(stage, everywhere=True)
        is_run = any(one.searches and one.job(stage) == whole for one in self.variants.values())
        return whole if is_run else variant.job(stage)

    def variant_of(self, job: str) -> Variant:
        """A variant that has a job of this name. All that share the job agree on everything that it reads."""
        return self.variants.get(job) or next(v for v in self.variants.values() if job in map(v.job, SHARED_STAGES))

    def state_of_shard(self, shard: int) -> str:
        """Changes with a shard's own targets and their files, and with no others, unless some are drawn."""
        paths = [path for target in self.shards[shard] for path in (target.native_file, *target.inputs)]
        files = state_of(paths + [self.sources[name].get("inputs") for name in self.draws])
        return digest(repr(self.shards[shard]).encode(), files.encode())
