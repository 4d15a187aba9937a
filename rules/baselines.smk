rule database:
    """Write the library in another program's form."""
    input:
        library=LIBRARY,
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
        library=library_folder,
        profiles=CONFIG.profiles or [],
        matched=PLAN.profiled,
        networks=json.dumps(NETWORKS),
        state=state_of([CONFIG.profiles]),
        weights=weights_of("template"),
        code=code_fingerprint("benchmark.hhsuite", "formats.profiles", imports=False),
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage database --library {params.library:q} --profiles {params.profiles:q}"
        " --matched {params.matched} --networks {params.networks:q} --program {wildcards.program} --out {output:q}"
        " 2> {log:q}"


rule baseline:
    """Run another program in place of `scan` and `align`, or read its alignments. The later stages are ours."""
    input:
        targets=rules.targets.output.targets,
        library=LIBRARY,
        predictions=baseline_predictions,
        excluded=rules.exclude.output.excluded,
        source=baseline_source,
    output:
        aligned=directory(f"{RESULTS}/baselines/{{job}}/{{shard}}"),
    log:
        f"{RESULTS}/logs/baseline/{{job}}/{{shard}}.log",
    benchmark:
        f"{RESULTS}/logs/baseline/{{job}}/{{shard}}.usage.tsv"
    conda:
        "../envs/baselines.yaml"
    threads: THREADS
    resources:
        mem_mb=growing(4000),
        runtime=growing(240),
    params:
        program=lambda wildcards: variant(wildcards).entry.baseline or "folder",
        sources=lambda wildcards, input: variant(wildcards).entry.alignments or input.source,
        shortlist=oracle_shortlist,
        profiles=CONFIG.profiles or [],
        subsets=entry("subsets"),
        library=library_folder,
        networks=json.dumps(NETWORKS),
        state=lambda wildcards: state_of([variant(wildcards).entry.alignments, CONFIG.profiles]),
        code=code_fingerprint("benchmark.baselines", "benchmark.hhsuite", imports=False),
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage baseline --targets {input.targets:q} --predictions {input.predictions:q}"
        " --excluded {input.excluded:q} --program {params.program:q} --sources {params.sources:q}"
        " --shortlist {params.shortlist:q} --profiles {params.profiles:q} --subsets {params.subsets:q}"
        " --library {params.library:q} --networks {params.networks:q} --threads {threads} --out {output:q} 2> {log:q}"


rule prepare:
    """All that depends on no prediction, so that it can run ahead, or on another machine. A later run reuses it."""
    input:
        rules.language_model.output,
        expand(rules.exclude.output, shard=range(len(PLAN.shards))),
        expand(rules.database.output, program=sorted(PLAN.programs)),
        expand(rules.baseline.output, job=PLAN.unaided_jobs, shard=range(len(PLAN.shards))),
    localrule: True
