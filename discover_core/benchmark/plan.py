"""From a checked config to each rule's files and arguments, so that the rules hold no logic."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout
from jsonschema import Draft202012Validator

from discover_core.benchmark.targets import SOURCES, list_targets, split_into_shards
from discover_core.benchmark.variants import ORACLE, read_variants
from discover_core.errors import DiscoverError
from discover_core.formats.files import stamp
from discover_core.formats.tables import read_table
from discover_core.formats.targets import IN_LIBRARY
from discover_core.library.columns import MANIFEST
from discover_core.networks.bundle import SHIPPED_WEIGHTS, Bundle, code_fingerprint, digest

SHIPPED_STEPS = {
    "650M": {"vectors": 1500, "pairs": 11000, "judge": 716, "treecrf": 300},
    "35M": {"vectors": 600, "pairs": 1200, "judge": 250, "treecrf": 300},
}
"""How long the shipped weights were trained."""
_TARGETS_PER_SHARD = 60
_PATHS = ("targets", "sequences", "natives", "inputs", "library", "profiles", "weights")


def _flags(values: Mapping[str, Any]) -> list[str]:
    """Options of the command line. A list repeats its option, and None and False leave it out."""
    return [
        f"--{key.replace('_', '-')}" + ("" if one is True else f"={one}")
        for key, value in values.items()
        for one in (value if isinstance(value, list | tuple) else [value])
        if one is not None and one is not False and one != ""
    ]


def _stamps(paths: Iterable[Any]) -> str:
    """Snakemake sees no change inside a folder, and is slow over thousands of files, so their state is a parameter."""
    return digest(*(stamp(Path(path)).encode() for path in paths if path))


def _check_sheet(sheet: Path, schema: Path) -> None:
    validator = Draft202012Validator(yaml.safe_load(schema.read_text()))
    for row in read_table(sheet, ["target"]):
        for error in validator.iter_errors(row):
            raise DiscoverError(f"{sheet}: {error.message}. {schema.name} lists the columns.")


def _settings(settings: Any) -> list[str]:
    return [f"--set={name}={value}" for name, value in asdict(settings).items()]


class Plan:
    """A stage's jobs are named after the settings that it depends on, so variants that agree on those share them."""

    def __init__(self, config: Mapping[str, Any], workflow_folder: Path) -> None:
        self.config, self.results, self.code = config, config["results"], code_fingerprint()
        self._check_paths()
        self._sources = {key: config[key] for key in SOURCES if key in config}
        if "scope" not in config:
            self._sources.setdefault("targets", str(workflow_folder / "benchmarks" / "targets" / "starter.tsv"))
            _check_sheet(Path(self._sources["targets"]), workflow_folder / "config" / "targets.schema.yaml")
        targets = list_targets(self._sources)
        natives = len({target.native for target in targets})
        self._shards = split_into_shards(targets, config.get("shards", 2 * -(-natives // (2 * _TARGETS_PER_SHARD))))
        self.shards = list(range(len(self._shards)))
        self.variants = read_variants(config)
        subsets = {subset for target in targets for subset in target.subsets}
        for name, variant in self.variants.items():
            if variant.subsets and not subsets & set(variant.subsets):
                raise DiscoverError(f"variant {name!r}: no target is in {', '.join(variant.subsets)}")
        self.bundle = Bundle(config["language_model"], Path(config.get("weights", SHIPPED_WEIGHTS)))
        self.model_arguments = _flags({key: config.get(key) for key in ("language_model", "weights")})
        self.version = cache(self._version)
        self.labels = config.get("scope", {}).get("labels", [])
        self.published = str(workflow_folder / "benchmarks" / "published.tsv")

        sources, profiles = [] if "library" in config else config.get("templates", []), config.get("profiles")
        self.library = config.get("library", f"{self.results}/library")
        self.library_input = f"{self.library}/{MANIFEST}" if "library" in config else self.library
        self.library_command = ["library", "build", *sources] if sources else ["stage", "starter"]
        self.library_command += _flags({"profiles": profiles}) if sources and config.get("index_profiles") else []
        self.library_stamp = _stamps([*sources, config.get("index_profiles") and profiles])
        self.profile_arguments, self.profile_stamp = _flags({"profiles": profiles}), _stamps([profiles])

        self._jobs: dict[str, list[str]] = {}
        self._networks: dict[str, tuple[str, ...]] = {}
        self._scans = {name: self._job(name, v.options.resolved_settings().scan()) for name, v in self.variants.items()}
        self._searches = {name: self._job(name, v.options.resolved_settings()) for name, v in self.variants.items()}
        self._scan_of_search = {self._searches[name]: self._scans[name] for name in self.variants}
        self._training = config.get("training", {})
        self.training_steps = self._training.get("steps", SHIPPED_STEPS)

    def _check_paths(self) -> None:
        config = self.config
        places = [
            (key, config[key]) for key in _PATHS if config.get(key) and (key != "targets" or "scope" not in config)
        ]
        places += [("templates", path) for path in config.get("templates", []) if "library" not in config]
        for name, entry in config.get("variants", {}).items():
            places += [(f"{name}: {key}", entry[key]) for key in ("models", "alignments") if key in entry]
        for key, path in places:
            if not Path(path).exists():
                raise DiscoverError(f"the config's `{key}` is {path}, which does not exist. See docs/pipeline.md.")

    def _job(self, variant: str, settings: Any) -> str:
        arguments = _settings(settings) + _flags({"subset": self.variants[variant].subsets})
        name = f"{getattr(settings, 'pair_score', settings.vectors)}-{digest(repr(arguments).encode())[:8]}"
        self._jobs[name], self._networks[name] = arguments, getattr(settings, "networks", ("template",))
        return name

    def _version(self, *networks: str) -> str:
        """Snakemake does not notice new code or weights unless a parameter changes with them."""
        return f"{self.code}-{self.bundle.fingerprint(*networks)}"

    def claim(self) -> None:
        """Be the only run in the results folder. Unlike Snakemake's own lock, this one goes with a killed run."""
        Path(self.results).mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(f"{self.results}/.lock", thread_local=False)
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            raise DiscoverError(f"another run is writing {self.results}") from None

    def threads(self, cores: int | None) -> int:
        """Enough for the shards of one stage to fill the cores."""
        return int(self.config.get("threads", min(-(-(cores or 1) // len(self.shards)), 16)))

    def target_arguments(self, shard: str) -> list[str]:
        """Where the targets are listed, and which to take."""
        library = self.library if self.library_for_targets(shard) else None
        places = {"library": library, "downloads": self.config.get("downloads", f"{self.results}/natives")}
        return _flags({"sources": json.dumps(self._sources), "shard": shard, "shards": len(self.shards)} | places)

    def target_stamp(self, shard: str) -> str:
        """Changes with the shard's own targets and their files, and with no others."""
        targets = self._shards[int(shard)]
        files = _stamps(path for target in targets for path in (target.native_file, *target.inputs))
        return digest(repr(targets).encode(), files.encode(), self.code.encode())

    def library_for_targets(self, shard: str) -> list[str]:
        """The library, if a target's sequence must come from it."""
        needed = any(t.native.startswith(IN_LIBRARY) and not t.sequence for t in self._shards[int(shard)])
        return [self.library_input] if needed else []

    def exclusion_arguments(self) -> list[str]:
        """The protocol's exclusions."""
        rules = {"exclude" if key == "list" else key: value for key, value in self.config.get("exclude", {}).items()}
        if rules.get("max_identity") == 1:
            del rules["max_identity"]
        return _flags(rules | {"labels": self.labels})

    def exclusion_files(self) -> list[str]:
        """The list and the labels."""
        return [path for path in (self.config.get("exclude", {}).get("list"), self.labels) if path]

    def job_arguments(self, job: str) -> list[str]:
        """The settings of a job of stage 1 or 2."""
        return self._jobs[job] + self.model_arguments + _flags({"weights": self.refitted_weights(job)})

    def job_version(self, job: str) -> str:
        """Of the weights that a job of stage 1 or 2 reads."""
        return self.code if self.refitted_weights(job) else self.version(*self._networks[job])

    def refitted_weights(self, job: str) -> list[str]:
        """The weights with this run's own TreeCRF, if the config asks for it and the job uses it."""
        wanted = self._training.get("refit_treecrf") and "treecrf" in self._networks[job]
        return [f"{self.results}/treecrf_weights"] if wanted else []

    def refit_arguments(self) -> list[str]:
        """Fit TreeCRF alone, on top of the other weights."""
        return self.training_arguments("treecrf") + _flags(
            {
                "steps": self.config.get("scope", {}).get("pairs", 300),
                "language_model": self.bundle.name,
                "start_from": self.bundle.weights,
            }
        )

    def shortlists_of(self, search: str, shard: str) -> list[str]:
        """What a job of stage 2 starts from: a file for each part of the library."""
        parts, folder = self.config.get("library_parts", 1), f"{self.results}/shortlists/{self._scan_of_search[search]}"
        return [f"{folder}/{shard}.{part}of{parts}.json" for part in range(parts)]

    def hits_of(self, variant: str, shard: str) -> list[str]:
        """A variant's ranked templates, unless it is a folder of models."""
        chosen = self.variants[variant]
        folder = f"hits/{self._searches[variant]}" if chosen.is_ours else f"baselines/{variant}"
        return [] if chosen.models else [f"{self.results}/{folder}/{shard}.json"]

    def baseline_source(self, variant: str, shard: str) -> list[str]:
        """What a baseline searches: its program's database, or for the oracle our shortlists."""
        baseline = self.variants[variant].baseline
        if baseline == ORACLE:
            return self.shortlists_of(self._searches[variant], shard)
        return [f"{self.results}/databases/{baseline}"] if baseline else []

    def baseline_arguments(self, variant: str, shard: str) -> list[str]:
        """Which baseline, and what it searches."""
        chosen = self.variants[variant]
        source = chosen.alignments or self.baseline_source(variant, shard)
        shortlist = [f"--set=shortlist={chosen.options.resolved_settings().shortlist}"]
        own = {"hhsearch": self.profile_arguments, ORACLE: shortlist}.get(chosen.baseline, [])
        return _flags({"program": chosen.baseline or "folder", "source": source, "subset": chosen.subsets}) + own

    def folder_stamp(self, variant: str) -> str:
        """Changes with another method's folder."""
        return _stamps([self.variants[variant].alignments, self.variants[variant].models])

    def build_arguments(self, variant: str) -> list[str]:
        """The builder and its protocol."""
        options = self.variants[variant].options
        chosen = {key: getattr(options, key) for key in ("builder", "protocol", "max_templates", "seed")}
        return _flags(chosen | {"set": f"supplied={options.resolved_settings().supplied}"}) + self.model_arguments

    def models_of(self, variant: str, shard: str) -> list[str]:
        """The folder of the models that we build for a variant."""
        return [] if self.variants[variant].models else [f"{self.results}/models/{variant}/{shard}"]

    def evaluation_arguments(self, variant: str, shard: str) -> list[str]:
        """What to score."""
        chosen = self.variants[variant]
        places = {"hits": self.hits_of(variant, shard), "models": chosen.models or self.models_of(variant, shard)}
        return _flags({"variant": variant, "subset": chosen.subsets, "labels": self.labels} | places)

    def table_arguments(self) -> list[str]:
        """How the variants go together."""
        parents = {name: variant.ablation_of for name, variant in self.variants.items()}
        reference = self.config.get("reference")
        if reference and reference not in self.config.get("variants", parents):
            raise DiscoverError(f"the `reference` {reference!r} is no variant")
        chosen = {"reference": reference if reference in parents else next(iter(parents))}
        return _flags({"variants": json.dumps(parents)} | chosen)

    def training_files(self, _: object) -> list[str]:
        """The training data. Only a training rule asks, so only then must the config have it."""
        if not self._training:
            raise DiscoverError("training needs `training: {data: FOLDER, labels: TABLE}` in the config")
        return [self._training["data"], self._training["labels"]]

    def training_arguments(self, step: str, size: str = "650M") -> list[str]:
        """One step for one language model."""
        places = {key: self._training.get(key) for key in ("data", "labels")}
        places |= {"work": f"{self.results}/training", "weights": f"{self.results}/weights"}
        steps = self.training_steps.get(size, {}).get(step, SHIPPED_STEPS["650M"].get(step, 0))
        return [step, *_flags({"steps": steps, "language_model": size} | places)]
