import json
import sys
from functools import cache
from pathlib import Path

from discover_core import DiscoverError, Options
from discover_core.benchmark.guard import Guard
from discover_core.benchmark.plan import Benchmark, state_of
from discover_core.provenance import code_fingerprint

try:
    BENCHMARK = Benchmark(config, ROOT / "benchmarks/targets/starter.tsv")
except DiscoverError as error:
    sys.exit(f"Error: {error}")

CONFIG = BENCHMARK.config
RESULTS = CONFIG.results
NETWORKS = CONFIG.model_dump(include={"language_model", "weights", "device"}, exclude_none=True)
LABELS = [CONFIG.scope.labels] if CONFIG.scope else []
# A library that is built already counts by its manifest, since opening it can touch the folder.
LIBRARY = f"{CONFIG.library}/manifest.json" if CONFIG.library else f"{RESULTS}/library"

# A shard's job gets its share of the cores. On a cluster's node the workflow is read again, with the cores reserved.
CORES = workflow.resource_settings.cores or 1
THREADS = CONFIG.threads or (CORES if workflow.remote_exec else min(-(-CORES // len(BENCHMARK.shards)), 16))
# Under --sdm conda, the environment's own Python runs the package beside this workflow.
DISCOVER = (
    ["env", f"PYTHONPATH={ROOT}", "python"] if workflow.deployment_settings.deployment_method else [sys.executable]
) + ["-m", "discover_core"]
GUARD = Guard(Path(RESULTS))


onstart:
    try:
        outputs = {str(path): job.log for job in workflow.dag.needrun_jobs() for path in job.output}
        GUARD.start(outputs, [path for _, path in CONFIG.paths()])
    except DiscoverError as error:
        sys.exit(f"Error: {error}")


onsuccess:
    GUARD.finish()


onerror:
    GUARD.finish()


wildcard_constraints:
    shard=r"\d+",
    part=r"\d+",
    parts=r"\d+",
    job=r"[\w-]+",
    program="hhsearch|mmseqs",
    size=r"\d+[MB]",


# A stage's job is named after the settings that it depends on, so variants that agree on those share it.


def variant(wildcards):
    return BENCHMARK.variant_of(wildcards.job)


def output_of(stage):
    """The input function for what the rule of this name wrote for the same variant and shard."""

    def files(wildcards):
        parts, job = CONFIG.library_parts, variant(wildcards).job(stage)
        pattern = getattr(rules, stage).output[0]
        paths = expand(pattern, job=job, shard=wildcards.shard, part=range(parts), parts=parts)
        return [str(path) for path in dict.fromkeys(paths)]

    return files


def alignments(wildcards):
    """Stage 2's, or another program's."""
    return output_of("align" if variant(wildcards).is_ours else "baseline")(wildcards)


def searches(wildcards):
    """With those for further domains, if the method looks for any."""
    return output_of("find_domains" if variant(wildcards).method.domains else "judge")(wildcards)


def unless_models(files):
    """A variant that is a folder of another program's models has no files of ours."""
    return lambda wildcards: [] if variant(wildcards).entry.models else files(wildcards)


def baseline_source(wildcards):
    """What another program searches: its database, or for the oracle our shortlists."""
    if (program := variant(wildcards).entry.baseline) == "oracle":
        return output_of("scan")(wildcards)
    return expand(rules.database.output, program=program) if program else []


def library_for_targets(wildcards):
    """The library, if a target's sequence must come from it."""
    shard = BENCHMARK.shards[int(wildcards.shard)]
    return [LIBRARY] * any(target.native.startswith("library:") and not target.sequence for target in shard)


def refitted_weights(wildcards):
    """The weights with this run's own TreeCRF, if the config asks for it and the variant uses it."""
    wanted = CONFIG.training and CONFIG.training.refit_treecrf and "treecrf" in variant(wildcards).method.align.networks
    return [f"{RESULTS}/treecrf_weights"] if wanted else []


def builder_environment(wildcards):
    return str(ROOT / "envs" / ("modeller.yaml" if variant(wildcards).entry.builder == "modeller" else "discover.yaml"))


# Parameters.


def settings_of(stage):
    """The method's settings that a stage reads. docs/methods.md lists them."""
    return lambda wildcards: json.dumps(variant(wildcards).settings(stage))


def entry(key):
    """A key of the variant's entry in the config."""
    return lambda wildcards: getattr(variant(wildcards).entry, key)


def aligner_networks(wildcards):
    return json.dumps(NETWORKS | {"weights": path for path in refitted_weights(wildcards)})


@cache
def weights_of(*networks):
    """Snakemake notices new weights or code only if a parameter changes with them."""
    return Options(**NETWORKS).bundle.fingerprint(*networks)


def aligner_weights(wildcards):
    return weights_of(*variant(wildcards).method.align.networks)


def library_folder(wildcards, input):
    return CONFIG.library or str(input.library)


def growing(first):
    """A resource that doubles with each retry."""
    return lambda wildcards, attempt: first * 2 ** (attempt - 1)


def in_report(path, category, name):
    return report(f"{RESULTS}/{path}", category=category, labels={"name": name}, caption=f"captions/{Path(path).stem}.rst")


def table(path, name):
    return [in_report(f"{path}.tsv", "Tables", name), in_report(f"{path}.md", "Tables as Markdown", name)]


def training_files(wildcards):
    """Only a training rule asks, so only then must the config name the training data."""
    if not CONFIG.training:
        raise DiscoverError("training needs `training: {data: FOLDER, labels: TABLE}` in the config")
    return {"data": CONFIG.training.data, "labels": CONFIG.training.labels}


def trained_networks(wildcards):
    return json.dumps(NETWORKS | {"language_model": wildcards.get("size", "650M"), "weights": f"{RESULTS}/weights"})


def shared_template_network(wildcards):
    first = next(iter(TRAINING_STEPS))
    return [] if wildcards.size == first else f"{RESULTS}/weights/residue-{first}.safetensors"
