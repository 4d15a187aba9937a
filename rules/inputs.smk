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
        networks=json.dumps({"language_model": CONFIG.language_model}),
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage language_model --networks {params.networks:q} 2> {log:q}"


rule targets:
    """Download the natives here, and settle each target's sequence."""
    input:
        library=library_for_targets,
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
        sources=json.dumps(BENCHMARK.sources),
        shards=len(BENCHMARK.shards),
        library=lambda wildcards, input: input.library and library_folder(wildcards, input),
        downloads=CONFIG.downloads or f"{RESULTS}/natives",
        state=lambda wildcards: BENCHMARK.state_of_shard(int(wildcards.shard)),
        code=code_fingerprint("benchmark.targets", "formats.targets", "formats.structure", imports=False),
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage targets --sources {params.sources:q} --shards {params.shards:q}"
        " --library {params.library:q} --downloads {params.downloads:q} --shard {wildcards.shard} --out {output:q}"
        " 2> {log:q}"


rule exclude:
    """Settle which templates each target may use, for every variant alike: by list, date, identity, BLAST and label."""
    input:
        targets=rules.targets.output.targets,
        library=LIBRARY,
        labels=LABELS,
        list=CONFIG.exclude.list or [],
    output:
        excluded=directory(f"{RESULTS}/excluded/{{shard}}"),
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
        rules=CONFIG.exclude.model_dump_json(),
        library=library_folder,
        code=code_fingerprint("benchmark.exclusion", "search.exclude", "formats.ids", "formats.exclusions", imports=False),
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage exclude --targets {input.targets:q} --labels {input.labels:q}"
        " --rules {params.rules:q} --library {params.library:q} --threads {threads} --out {output:q} 2> {log:q}"
