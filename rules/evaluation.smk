rule evaluate:
    """Score one variant against the natives."""
    input:
        targets=rules.targets.output.targets,
        library=PLAN.library_input,
        hits=lambda wildcards: PLAN.hits_of(wildcards.variant, wildcards.shard),
        models=lambda wildcards: PLAN.models_of(wildcards.variant, wildcards.shard),
        labels=PLAN.labels,
    output:
        scores=f"{RESULTS}/scores/{{variant}}/{{shard}}.json",
    log:
        f"{RESULTS}/logs/evaluate/{{variant}}/{{shard}}.log",
    benchmark:
        f"{RESULTS}/logs/evaluate/{{variant}}/{{shard}}.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: THREADS
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    params:
        discover=DISCOVER,
        library=library_folder,
        arguments=lambda wildcards: PLAN.evaluation_arguments(wildcards.variant, wildcards.shard),
        state=lambda wildcards: PLAN.folder_stamp(wildcards.variant),
    shell:
        "{params.discover:q} stage evaluate {params.arguments:q} --threads {threads} --targets {input.targets:q}"
        " --library {params.library:q} --out {output.scores:q} 2> {log:q}"


rule tables:
    """The paper's three tables, and ours."""
    input:
        parts=expand(rules.evaluate.output.scores, variant=PLAN.variants, shard=PLAN.shards),
        published=PLAN.published,
    output:
        in_report("scores.tsv", "Tables", "Every target"),
        table("summary", "Means"),
        table("tables/table1", "Table 1: methods"),
        table("tables/table2", "Table 2: ablations"),
        table("tables/table3", "Table 3: subsets"),
        table("tables/sensitivity", "Sensitivity"),
        table("tables/alignments", "Alignments of given pairs"),
        table("tables/confidence", "Confidence"),
        table("tables/failures", "Failed targets"),
    log:
        f"{RESULTS}/logs/tables.log",
    benchmark:
        f"{RESULTS}/logs/tables.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(10),
    params:
        discover=DISCOVER,
        arguments=PLAN.table_arguments(),
        folder=lambda wildcards, output: Path(output[0]).parent,
    shell:
        "{params.discover:q} stage tables {input.parts:q} {params.arguments:q} --published {input.published:q}"
        " --out {params.folder:q} 2> {log:q}"


rule figures:
    """The paper's figures, and shortlist recall."""
    input:
        parts=expand(rules.evaluate.output.scores, variant=PLAN.variants, shard=PLAN.shards),
    output:
        in_report("figures/head_to_head.png", "Figures", "Head to head"),
        in_report("figures/distributions.png", "Figures", "TM-score distributions"),
        in_report("figures/depth.png", "Figures", "TM-score against alignment depth"),
        in_report("figures/time.png", "Figures", "Time against length"),
        in_report("figures/recall.png", "Figures", "Shortlist recall"),
        f"{RESULTS}/figures/times.tsv",
    log:
        f"{RESULTS}/logs/figures.log",
    benchmark:
        f"{RESULTS}/logs/figures.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(10),
    params:
        discover=DISCOVER,
        arguments=PLAN.table_arguments(),
        folder=lambda wildcards, output: Path(output[0]).parent,
    shell:
        "{params.discover:q} stage figures {input.parts:q} {params.arguments:q} --out {params.folder:q} 2> {log:q}"
