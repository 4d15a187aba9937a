from snakemake.utils import min_version, validate

min_version("9.0")


configfile: f"{workflow.basedir}/config/config.yaml"


report: "rules/captions/workflow.rst"


validate(config, "config/schema.yaml")


include: "rules/common.smk"
include: "rules/inputs.smk"
include: "rules/search.smk"
include: "rules/baselines.smk"
include: "rules/modelling.smk"
include: "rules/evaluation.smk"
include: "rules/training.smk"


rule all:
    default_target: True
    input:
        rules.tables.output,
        rules.figures.output,
