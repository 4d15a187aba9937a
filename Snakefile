from pathlib import Path

from snakemake.utils import min_version

min_version("9.0")

# The folder of this file, also when another workflow uses it as a module.
ROOT = Path(str(workflow.current_basedir.get_path_or_uri(secret_free=True)))


configfile: ROOT / "config/config.yaml"


report: "rules/captions/workflow.rst"


include: "rules/common.smk"
include: "rules/library.smk"
include: "rules/inputs.smk"
include: "rules/threading.smk"
include: "rules/baselines.smk"
include: "rules/evaluation.smk"
include: "rules/training.smk"


rule all:
    default_target: True
    input:
        rules.tables.output,
        rules.figures.output,
