import json
import os
import sys
from functools import cache
from pathlib import Path

from discover_core import DiscoverError, Options
from discover_core.benchmark.guard import Guard
from discover_core.benchmark.plan import Plan, state_of
from discover_core.provenance import code_fingerprint

IN_CONDA = bool(workflow.deployment_settings.deployment_method)
try:
    PLAN = Plan(config, ROOT, has_programs=IN_CONDA)
except DiscoverError as error:
    sys.exit(f"Error: {error}")

CONFIG = PLAN.config
RESULTS = CONFIG.results
NETWORKS = CONFIG.model_dump(include={"language_model", "weights", "device"}, exclude_none=True)
LABELS = [CONFIG.scope.labels] if CONFIG.scope else []
DOWNLOADS = CONFIG.downloads or f"{RESULTS}/natives"
DRAWN_SHEETS = [PLAN.sources[name]["targets"] for name in PLAN.draws]
# Each choice of a public library has a folder of its own, so that trying another does not delete the first.
DOWNLOAD = CONFIG.download.model_dump(mode="json", exclude_none=True) if CONFIG.download else {"name": "none"}
DOWNLOADED = f"{RESULTS}/libraries/{'-'.join(map(str, DOWNLOAD.values()))}"
if CONFIG.library:
    LIBRARY = f"{CONFIG.library}/manifest.json"  # Opening a library can touch its folder.
else:
    LIBRARY = DOWNLOADED if CONFIG.download and not CONFIG.templates else f"{RESULTS}/library"

# A shard's job gets its share of the cores. A cluster's node has other cores, so there a job takes what it reserved.
CORES = workflow.resource_settings.cores or 1
if workflow.remote_exec:
    THREADS = int(os.environ.get("SLURM_CPUS_PER_TASK", CONFIG.threads or CORES))
else:
    THREADS = CONFIG.threads or min(-(-CORES // len(PLAN.shards)), 16)
# Under --sdm conda, the environment's own Python runs the package beside this workflow.
DISCOVER = [*(["env", f"PYTHONPATH={ROOT}", "python"] if IN_CONDA else [sys.executable]), "-m", "discover_core"]
GUARD = Guard(Path(RESULTS))


onstart:
    if PLAN.not_installed:
        logger.warning(f"Leaving out {', '.join(PLAN.not_installed)}: install hhsuite and mmseqs2 to have them.")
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
    benchmark=r"[\w-]+",
    program="hhsearch|mmseqs",
    size=r"\d+[MB]",


# A stage's job is named after the settings that it depends on, so variants that agree on those share it.


def variant(wildcards):
    return PLAN.variant_of(wildcards.job)


def output_of(stage):
    """The input function for what the rule of this name wrote for the same variant and shard."""

    def files(wildcards):
        parts, job = CONFIG.library_parts, PLAN.job(variant(wildcards), stage)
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


def if_searched(files):
    """A folder of another program's models has no hits, and nor has a model from the prediction alone."""
    return lambda wildcards: files(wildcards) if variant(wildcards).searches else []


def our_models(wildcards):
    return [] if variant(wildcards).entry.models else output_of("build")(wildcards)


def baseline_source(wildcards):
    """What another program searches: its database, or for the oracle our shortlists."""
    if (program := variant(wildcards).entry.baseline) == "oracle":
        return output_of("scan")(wildcards)
    return expand(rules.database.output, program=program) if program else []


def baseline_predictions(wildcards):
    return output_of("predict")(wildcards) if variant(wildcards).entry.baseline == "hhsearch" else []


def library_for_targets(wildcards):
    """The library, if a target's sequence must come from it."""
    shard = PLAN.shards[int(wildcards.shard)]
    in_library = (target for target in shard if target.native.startswith("library:"))
    return [LIBRARY] * any(target.candidates or not target.sequence for target in in_library)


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


def oracle_shortlist(wildcards):
    return variant(wildcards).method.scan.shortlist if variant(wildcards).entry.baseline == "oracle" else 0


def wanted_draw(wildcards):
    """What to draw. Its subsets are rule `grade`'s."""
    return PLAN.draws[wildcards.benchmark].model_dump_json(exclude={"subsets"})


def candidates_state(wildcards):
    return state_of([*PLAN.candidates[wildcards.benchmark].values(), PLAN.draws[wildcards.benchmark].table])


def exclusion_rules():
    return json.dumps({name: own.model_dump(mode="json") for name, own in PLAN.rules.items()})


def aligner_networks(wildcards):
    return json.dumps(NETWORKS | {"weights": path for path in refitted_weights(wildcards)})


@cache
def weights_of(*networks):
    """Snakemake notices new weights or code only if a parameter changes with them."""
    return Options(**NETWORKS).bundle.fingerprint(*networks)


def aligner_weights(wildcards):
    return weights_of(*variant(wildcards).method.align.networks)


def library_command(wildcards, input):
    if SHARDED:
        return ["library", "merge", *input.shards]
    return ["library", "build", *CONFIG.templates] if CONFIG.templates else ["stage", "starter"]


def library_folder(wildcards, input):
    return CONFIG.library or str(input.library)


def growing(first):
    """A resource that doubles with each retry."""
    return lambda wildcards, attempt: first * 2 ** (attempt - 1)


def in_report(path, category, name):
    return report(f"{RESULTS}/{path}", category=category, labels={"name": name}, caption=f"captions/{Path(path).stem}.rst")


def table(path, name):
    return [in_report(f"{path}.tsv", "Tables", name), in_report(f"{path}.md", "Tables as Markdown", name)]


# For training.smk, which defines their constants.


def training_files(wildcards):
    """Only a training rule asks, so only then must the config name the training data."""
    if not CONFIG.training:
        raise DiscoverError("training needs `training: {data: FOLDER, labels: TABLE, ...}` in the config")
    return CONFIG.training.model_dump(include=set(DATA), exclude_none=True)


def trained_networks(wildcards):
    return json.dumps(NETWORKS | {"language_model": wildcards.get("size", SIZES[0]), "weights": WEIGHTS})


def shared_template_network(wildcards):
    return [f"{WEIGHTS}/residue-{size}.safetensors"] if (size := larger_model(wildcards)) else []


def larger_model(wildcards):
    return "" if wildcards.size == SIZES[0] else SIZES[0]


def teaching_networks(wildcards):
    return [f"{WEIGHTS}/{name}-{size}.safetensors" for name in ("residue", "pair") if (size := larger_model(wildcards))]
