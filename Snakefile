from snakemake.utils import min_version, validate

min_version("9.0")


configfile: f"{workflow.basedir}/config/config.yaml"


validate(config, "config/schema.yaml")


include: "rules/common.smk"
include: "rules/library.smk"
include: "rules/search.smk"
include: "rules/modelling.smk"
include: "rules/evaluation.smk"
include: "rules/training.smk"


rule all:
    default_target: True
    input:
        f"{RESULTS}/summary.tsv",
