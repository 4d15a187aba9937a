rule build:
    input:
        features=rules.features.output.features,
        library=rules.library.output.library,
        hits=hits_of,
    output:
        models=directory(f"{RESULTS}/models/{{variant}}/{{shard}}"),
    log:
        f"{RESULTS}/logs/build/{{variant}}/{{shard}}.log",
    conda:
        "../envs/discover.yaml"
    params:
        discover=DISCOVER,
        shard=lambda wildcards: PLAN.shard_arguments(wildcards.shard),
        settings=lambda wildcards: PLAN.build_arguments(wildcards.variant),
    shell:
        "{params.discover:q} stage build {params.shard:q} {params.settings:q} --threads {threads} --library {input.library:q}"
        " --features {input.features:q} --hits {input.hits:q} --out {output.models:q} 2> {log:q}"
