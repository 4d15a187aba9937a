import sys
from pathlib import Path

from discover_core.pipeline.plan import Plan

PLAN = Plan(config, Path(workflow.basedir))
RESULTS = config["results"]
# The environment's own Python under --sdm conda, and otherwise the one that runs Snakemake.
DISCOVER = ["python" if workflow.deployment_settings.deployment_method else sys.executable, "-m", "discover_core"]


wildcard_constraints:
    shard=r"\d+",
    variant=r"[\w-]+",
    scan=r"[\w-]+",
    search=r"[\w-]+",
    size=r"\d+[MB]",


def shortlists_of(wildcards):
    return f"{RESULTS}/shortlists/{PLAN.scan_of(wildcards.search)}/{wildcards.shard}.json"


def hits_of(wildcards):
    return f"{RESULTS}/hits/{PLAN.search_of(wildcards.variant)}/{wildcards.shard}.json"


def shared_template_network(wildcards):
    first = next(iter(PLAN.training_steps))
    return [] if wildcards.size == first else f"{RESULTS}/weights/residue-{first}.safetensors"
