rule features:
    input:
        targets=PLAN.sheet,
    output:
        features=directory(f"{RESULTS}/features/{{shard}}"),
    log:
        f"{RESULTS}/logs/features/{{shard}}.log",
    conda:
        "../envs/discover.yaml"
    params:
        discover=DISCOVER,
        shard=lambda wildcards: PLAN.shard_arguments(wildcards.shard),
        version=PLAN.version("residue", "pair"),
    shell:
        "{params.discover:q} stage features {params.shard:q} --threads {threads} --out {output.features:q} 2> {log:q}"


rule stage1:
    input:
        features=rules.features.output.features,
        library=rules.library.output.library,
        excluded=PLAN.exclusion_files,
    output:
        shortlists=f"{RESULTS}/shortlists/{{scan}}/{{shard}}.json",
    log:
        f"{RESULTS}/logs/stage1/{{scan}}/{{shard}}.log",
    conda:
        "../envs/discover.yaml"
    params:
        discover=DISCOVER,
        shard=lambda wildcards: PLAN.shard_arguments(wildcards.shard),
        settings=lambda wildcards: PLAN.scan_arguments(wildcards.scan),
    shell:
        "{params.discover:q} stage shortlist {params.shard:q} {params.settings:q} --threads {threads}"
        " --library {input.library:q} --features {input.features:q} --out {output.shortlists:q} 2> {log:q}"


rule stage2:
    input:
        features=rules.features.output.features,
        library=rules.library.output.library,
        shortlists=shortlists_of,
    output:
        hits=f"{RESULTS}/hits/{{search}}/{{shard}}.json",
    log:
        f"{RESULTS}/logs/stage2/{{search}}/{{shard}}.log",
    conda:
        "../envs/discover.yaml"
    params:
        discover=DISCOVER,
        shard=lambda wildcards: PLAN.shard_arguments(wildcards.shard),
        settings=lambda wildcards: PLAN.search_arguments(wildcards.search),
        version=PLAN.version("judge"),
    shell:
        "{params.discover:q} stage rank {params.shard:q} {params.settings:q} --threads {threads} --library {input.library:q}"
        " --features {input.features:q} --shortlists {input.shortlists:q} --out {output.hits:q} 2> {log:q}"
