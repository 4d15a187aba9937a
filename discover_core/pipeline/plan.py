"""From a checked config to each rule's files and arguments, so that the rules hold no logic."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from discover_core.errors import DiscoverError
from discover_core.features.catalogue import SHIPPED_WEIGHTS, code_fingerprint
from discover_core.formats.targets import read_targets
from discover_core.library.build import find_structures
from discover_core.options import Options
from discover_core.settings import METHODS

SHIPPED_STEPS = {
    "650M": {"vectors": 1500, "pairs": 11000, "judge": 716},
    "35M": {"vectors": 600, "pairs": 1200, "judge": 250},
}
"""How long the shipped weights were trained."""


def _settings_arguments(settings: Any) -> list[str]:
    return [f"--set={name}={value}" for name, value in asdict(settings).items()]


class Plan:
    """Variants with the same settings for a stage share its jobs, under the first such variant's name."""

    def __init__(self, config: Mapping[str, Any], workflow_folder: Path) -> None:
        self.config, self._code = config, code_fingerprint()
        self.sheet = config.get("targets", str(workflow_folder / "benchmarks" / "targets" / "starter.tsv"))
        targets = read_targets(Path(self.sheet))
        self.shards = min(config["shards"], len(targets))
        self.native_files = sorted({str(target.native_file) for target in targets if target.native_file})

        common = {"language_model": config["language_model"], "weights": config.get("weights", SHIPPED_WEIGHTS)}
        variants = config.get("variants", {method: {"method": method} for method in METHODS})
        self.variants = {name: Options(**common, **variant) for name, variant in variants.items()}
        self._settings = {name: options.resolved_settings() for name, options in self.variants.items()}
        self._models = Options(**common).models
        self.model_arguments = [f"--language-model={config['language_model']}"]
        self.model_arguments += [f"--weights={config['weights']}"] if "weights" in config else []

        sources = config.get("templates", [])
        self.library_command = ["library", "build", *sources] if sources else ["stage", "starter"]
        self.template_files = [*sources, *map(str, find_structures([Path(source) for source in sources]))]
        self._exclude = config.get("exclude", {})
        self.exclusion_files = [self._exclude["list"]] if "list" in self._exclude else []

        self._training = config.get("training", {})
        self.training_steps = self._training.get("steps", SHIPPED_STEPS)

    def version(self, *networks: str) -> str:
        """Snakemake does not notice new code or weights unless a parameter changes with them."""
        return f"{self._code}-{self._models.fingerprint(*networks)}"

    def shard_arguments(self, shard: str) -> list[str]:
        """Which targets, and which networks."""
        return [f"--targets={self.sheet}", f"--shard={shard}", f"--shards={self.shards}", *self.model_arguments]

    def scan_of(self, variant: str) -> str:
        """The variant whose stage 1 this one uses."""
        return next(
            name for name, settings in self._settings.items() if settings.scan() == self._settings[variant].scan()
        )

    def search_of(self, variant: str) -> str:
        """The variant whose stage 2 this one uses."""
        return next(name for name, settings in self._settings.items() if settings == self._settings[variant])

    def scan_arguments(self, variant: str) -> list[str]:
        """Stage 1's settings, and the exclusions."""
        flags = {"list": "--exclude", "max_identity": "--max-identity", "before": "--before"}
        exclusions = [f"{flag}={self._exclude[key]}" for key, flag in flags.items() if key in self._exclude]
        exclusions += ["--keep-undated"] if self._exclude.get("keep_undated") else []
        return _settings_arguments(self._settings[variant].scan()) + exclusions

    def search_arguments(self, variant: str) -> list[str]:
        """Every setting."""
        return _settings_arguments(self._settings[variant])

    def build_arguments(self, variant: str) -> list[str]:
        """The builder and its protocol."""
        return [f"--builder={self.variants[variant].builder}", f"--protocol={self.variants[variant].protocol}"]

    def training_files(self, _: object) -> list[str]:
        """The training data. Only a training rule asks, so only then must the config have it."""
        if not self._training:
            raise DiscoverError("training needs `training: {data: FOLDER, labels: TABLE}` in the config")
        return [self._training["data"], self._training["labels"]]

    def training_arguments(self, step: str, size: str = "650M") -> list[str]:
        """One step for one language model."""
        results, steps = self.config["results"], self.training_steps.get(size, {}).get(step, 0)
        places = {key: self._training.get(key) for key in ("data", "labels")} | {
            "work": f"{results}/training",
            "weights": f"{results}/weights",
        }
        return [
            step,
            f"--steps={steps}",
            f"--language-model={size}",
            *(f"--{key}={value}" for key, value in places.items()),
        ]
