rule features:
    """Predict each sequence's features, once."""
    input:
        targets=rules.targets.output.targets,
        model=rules.language_model.output,
    output:
        features=directory(f"{RESULTS}/features/{{shard}}"),
    log:
        f"{RESULTS}/logs/features/{{shard}}.log",
    benchmark:
        f"{RESULTS}/logs/features/{{shard}}.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: THREADS
    resources:
        mem_mb=growing(6000),
        runtime=growing(60),
    params:
        discover=DISCOVER,
        arguments=PLAN.model_arguments,
        version=PLAN.version("residue", "pair"),
    shell:
        "{params.discover:q} stage features {params.arguments:q} --threads {threads} --targets {input.targets:q}"
        " --features {output.features:q} 2> {log:q}"


rule stage1:
    """Scan the library or a part of it, once for each distinct setting."""
    input:
        targets=rules.targets.output.targets,
        library=PLAN.library_input,
        features=rules.features.output.features,
        excluded=rules.exclude.output.excluded,
    output:
        shortlists=f"{RESULTS}/shortlists/{{job}}/{{shard}}.{{part}}of{{parts}}.json",
    log:
        f"{RESULTS}/logs/stage1/{{job}}/{{shard}}.{{part}}of{{parts}}.log",
    benchmark:
        f"{RESULTS}/logs/stage1/{{job}}/{{shard}}.{{part}}of{{parts}}.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: THREADS
    resources:
        mem_mb=growing(3000),
        runtime=growing(60),
    params:
        discover=DISCOVER,
        library=library_folder,
        arguments=lambda wildcards: PLAN.job_arguments(wildcards.job),
        version=lambda wildcards: PLAN.job_version(wildcards.job),
    shell:
        "{params.discover:q} stage scan {params.arguments:q} --threads {threads} --targets {input.targets:q}"
        " --library {params.library:q} --part {wildcards.part} --parts {wildcards.parts} --features {input.features:q}"
        " --excluded {input.excluded:q} --out {output.shortlists:q} 2> {log:q}"


rule stage2:
    """Align and rank the shortlists."""
    input:
        targets=rules.targets.output.targets,
        library=PLAN.library_input,
        features=rules.features.output.features,
        excluded=rules.exclude.output.excluded,
        shortlists=lambda wildcards: PLAN.shortlists_of(wildcards.job, wildcards.shard),
        weights=lambda wildcards: PLAN.refitted_weights(wildcards.job),
    output:
        hits=f"{RESULTS}/hits/{{job}}/{{shard}}.json",
    log:
        f"{RESULTS}/logs/stage2/{{job}}/{{shard}}.log",
    benchmark:
        f"{RESULTS}/logs/stage2/{{job}}/{{shard}}.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: THREADS
    resources:
        mem_mb=growing(3000),
        runtime=growing(120),
    params:
        discover=DISCOVER,
        library=library_folder,
        arguments=lambda wildcards: PLAN.job_arguments(wildcards.job),
        version=lambda wildcards: PLAN.job_version(wildcards.job),
    shell:
        "{params.discover:q} stage rank {params.arguments:q} --threads {threads} --targets {input.targets:q}"
        " --library {params.library:q} --features {input.features:q} --excluded {input.excluded:q}"
        " --scans {input.shortlists:q} --out {output.hits:q} 2> {log:q}"
