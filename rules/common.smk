import sys
from pathlib import Path

from discover_core.errors import DiscoverError
from discover_core.benchmark.plan import Plan

try:
    PLAN = Plan(config, Path(workflow.basedir))
except DiscoverError as error:
    sys.exit(f"Error: {error}")

RESULTS = PLAN.results
THREADS = PLAN.threads(workflow.resource_settings.cores)
# The environment's own Python under --sdm conda, and otherwise the one that runs Snakemake.
DISCOVER = ["python" if workflow.deployment_settings.deployment_method else sys.executable, "-m", "discover_core"]


onstart:
    PLAN.claim()


wildcard_constraints:
    shard=r"\d+",
    part=r"\d+",
    parts=r"\d+",
    variant=r"[\w-]+",
    job=r"[\w-]+",
    program="hhsearch|mmseqs",
    size=r"\d+[MB]",


def growing(first):
    """A resource that doubles with each retry."""
    return lambda wildcards, attempt: first * 2 ** (attempt - 1)


def library_folder(wildcards, input):
    """A library that is built already counts by its manifest, since opening it can touch the folder."""
    return str(Path(input.library).parent if "library" in config else input.library)


def in_report(path, category, name):
    return report(f"{RESULTS}/{path}", category=category, labels={"name": name}, caption=f"captions/{Path(path).stem}.rst")


def table(path, name):
    return [in_report(f"{path}.tsv", "Tables", name), in_report(f"{path}.md", "Tables as Markdown", name)]


def shared_template_network(wildcards):
    first = next(iter(PLAN.training_steps))
    return [] if wildcards.size == first else f"{RESULTS}/weights/residue-{first}.safetensors"
