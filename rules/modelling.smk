rule build:
    """Build the models, with either builder."""
    input:
        targets=rules.targets.output.targets,
        library=PLAN.library_input,
        features=rules.features.output.features,
        hits=lambda wildcards: PLAN.hits_of(wildcards.variant, wildcards.shard),
    output:
        models=directory(f"{RESULTS}/models/{{variant}}/{{shard}}"),
    log:
        f"{RESULTS}/logs/build/{{variant}}/{{shard}}.log",
    benchmark:
        f"{RESULTS}/logs/build/{{variant}}/{{shard}}.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: THREADS
    resources:
        mem_mb=growing(3000),
        runtime=growing(120),
    params:
        discover=DISCOVER,
        library=library_folder,
        arguments=lambda wildcards: PLAN.build_arguments(wildcards.variant),
    shell:
        "{params.discover:q} stage build {params.arguments:q} --threads {threads} --targets {input.targets:q}"
        " --library {params.library:q} --features {input.features:q} --hits {input.hits:q}"
        " --out {output.models:q} 2> {log:q}"
