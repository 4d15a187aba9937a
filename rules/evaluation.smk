rule evaluate:
    """Score one variant against the natives. No earlier rule but the oracle reads their coordinates."""
    input:
        targets=rules.targets.output.targets,
        library=LIBRARY,
        aligned=if_searched(alignments),
        selection=if_searched(output_of("select")),
        built=our_models,
        labels=LABELS,
    output:
        scores=directory(f"{RESULTS}/scored/{{job}}/{{shard}}"),
    log:
        f"{RESULTS}/logs/evaluate/{{job}}/{{shard}}.log",
    benchmark:
        f"{RESULTS}/logs/evaluate/{{job}}/{{shard}}.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: THREADS
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    params:
        models=lambda wildcards: variant(wildcards).entry.models or [],
        subsets=entry("subsets"),
        library=library_folder,
        state=lambda wildcards: state_of([variant(wildcards).entry.models]),
        code=code_fingerprint("benchmark.evaluate"),
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage evaluate --targets {input.targets:q} --aligned {input.aligned:q}"
        " --selection {input.selection:q} --labels {input.labels:q} --built {input.built:q} --models {params.models:q}"
        " --subsets {params.subsets:q} --library {params.library:q} --variant {wildcards.job} --threads {threads}"
        " --out {output:q} 2> {log:q}"


rule tables:
    """The paper's three tables, and ours. This fails if a variant has no answer for a whole benchmark."""
    input:
        scores=expand(rules.evaluate.output.scores, job=PLAN.variants, shard=range(len(PLAN.shards))),
        published=ROOT / "benchmarks/published.tsv",
    output:
        in_report("scores.tsv", "Tables", "Every target"),
        table("summary", "Means"),
        table("tables/table1", "Table 1: methods"),
        table("tables/table2", "Table 2: ablations"),
        table("tables/table3", "Table 3: subsets"),
        table("tables/claims", "Claims"),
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
        runtime=growing(30),
    params:
        layout=PLAN.layout.model_dump_json(),
        folder=lambda wildcards, output: Path(output[0]).parent,
        code=code_fingerprint("benchmark.tables", "benchmark.figures", "benchmark.scores", "benchmark.statistics", imports=False),
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage tables --scores {input.scores:q} --published {input.published:q}"
        " --layout {params.layout:q} --out {params.folder:q} 2> {log:q}"


rule figures:
    """The paper's figures, and shortlist recall."""
    input:
        scores=expand(rules.evaluate.output.scores, job=PLAN.variants, shard=range(len(PLAN.shards))),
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
        runtime=growing(30),
    params:
        layout=PLAN.layout.model_dump_json(),
        folder=lambda wildcards, output: Path(output[0]).parent,
        code=code_fingerprint("benchmark.tables", "benchmark.figures", "benchmark.scores", "benchmark.statistics", imports=False),
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage figures --scores {input.scores:q} --layout {params.layout:q}"
        " --out {params.folder:q} 2> {log:q}"
