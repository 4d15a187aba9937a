rule language_model:
    """Download ESM-2 here, since compute nodes may have no network."""
    output:
        touch(f"{RESULTS}/logs/language_model.ready"),
    log:
        f"{RESULTS}/logs/language_model.log",
    benchmark:
        f"{RESULTS}/logs/language_model.usage.tsv"
    localrule: True
    conda:
        "../envs/discover.yaml"
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(60),
    params:
        discover=DISCOVER,
        arguments=PLAN.model_arguments,
    shell:
        "{params.discover:q} stage fetch {params.arguments:q} 2> {log:q}"


rule targets:
    """Download the natives here, and settle each target's sequence."""
    input:
        lambda wildcards: PLAN.library_for_targets(wildcards.shard),
    output:
        targets=f"{RESULTS}/targets/{{shard}}.json",
    log:
        f"{RESULTS}/logs/targets/{{shard}}.log",
    benchmark:
        f"{RESULTS}/logs/targets/{{shard}}.usage.tsv"
    localrule: True
    conda:
        "../envs/discover.yaml"
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(60),
    params:
        discover=DISCOVER,
        arguments=lambda wildcards: PLAN.target_arguments(wildcards.shard),
        state=lambda wildcards: PLAN.target_stamp(wildcards.shard),
    shell:
        "{params.discover:q} stage targets {params.arguments:q} --out {output.targets:q} 2> {log:q}"


rule library:
    """Store and index the templates."""
    output:
        library=directory(f"{RESULTS}/library"),
    log:
        f"{RESULTS}/logs/library.log",
    benchmark:
        f"{RESULTS}/logs/library.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: 4
    resources:
        mem_mb=growing(3000),
        runtime=growing(120),
    params:
        discover=DISCOVER,
        arguments=PLAN.library_command + PLAN.model_arguments,
        state=PLAN.library_stamp,
        version=PLAN.version("template"),
    shell:
        "{params.discover:q} {params.arguments:q} --threads {threads} --out {output.library:q} 2> {log:q}"


rule exclude:
    """Settle which templates each target may use, for every variant alike."""
    input:
        targets=rules.targets.output.targets,
        library=PLAN.library_input,
        lists=PLAN.exclusion_files(),
    output:
        excluded=f"{RESULTS}/excluded/{{shard}}.json",
    log:
        f"{RESULTS}/logs/exclude/{{shard}}.log",
    benchmark:
        f"{RESULTS}/logs/exclude/{{shard}}.usage.tsv"
    conda:
        "../envs/baselines.yaml"
    threads: THREADS
    resources:
        mem_mb=growing(2000),
        runtime=growing(60),
    params:
        discover=DISCOVER,
        library=library_folder,
        arguments=PLAN.exclusion_arguments(),
    shell:
        "{params.discover:q} stage exclude {params.arguments:q} --threads {threads} --targets {input.targets:q}"
        " --library {params.library:q} --out {output.excluded:q} 2> {log:q}"
