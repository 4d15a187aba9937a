rule database:
    """Write the library in another program's form."""
    input:
        library=PLAN.library_input,
    output:
        database=directory(f"{RESULTS}/databases/{{program}}"),
    log:
        f"{RESULTS}/logs/database/{{program}}.log",
    benchmark:
        f"{RESULTS}/logs/database/{{program}}.usage.tsv"
    conda:
        "../envs/baselines.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(60),
    params:
        discover=DISCOVER,
        library=library_folder,
        arguments=PLAN.profile_arguments + PLAN.model_arguments,
        state=PLAN.profile_stamp,
        version=PLAN.version("template"),
    shell:
        "{params.discover:q} stage database {params.arguments:q} --program {wildcards.program}"
        " --library {params.library:q} --out {output.database:q} 2> {log:q}"


rule baseline:
    """Run another method, or read its alignments."""
    input:
        targets=rules.targets.output.targets,
        library=PLAN.library_input,
        features=rules.features.output.features,
        excluded=rules.exclude.output.excluded,
        source=lambda wildcards: PLAN.baseline_source(wildcards.variant, wildcards.shard),
    output:
        hits=f"{RESULTS}/baselines/{{variant}}/{{shard}}.json",
    log:
        f"{RESULTS}/logs/baseline/{{variant}}/{{shard}}.log",
    benchmark:
        f"{RESULTS}/logs/baseline/{{variant}}/{{shard}}.usage.tsv"
    conda:
        "../envs/baselines.yaml"
    threads: THREADS
    resources:
        mem_mb=growing(4000),
        runtime=growing(240),
    params:
        discover=DISCOVER,
        library=library_folder,
        arguments=lambda wildcards: PLAN.baseline_arguments(wildcards.variant, wildcards.shard) + PLAN.model_arguments,
        state=lambda wildcards: PLAN.folder_stamp(wildcards.variant),
    shell:
        "{params.discover:q} stage baseline {params.arguments:q} --threads {threads} --targets {input.targets:q}"
        " --library {params.library:q} --features {input.features:q} --excluded {input.excluded:q}"
        " --out {output.hits:q} 2> {log:q}"
