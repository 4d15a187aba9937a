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


rule download_library:
    """Download and index a public library, such as the PDB of a day. A download that stops goes on from there."""
    output:
        library=directory(DOWNLOADED),
    log:
        f"{RESULTS}/logs/download_library.log",
    benchmark:
        f"{RESULTS}/logs/download_library.usage.tsv"
    localrule: True
    conda:
        "../envs/discover.yaml"
    threads: 4
    resources:
        mem_mb=growing(4000),
        runtime=growing(720),
    params:
        # Weights and code are not among these, since a change would fetch it all again. Opening it indexes it anew.
        choice=[DOWNLOAD["name"], *(f"--{key}={value}" for key, value in DOWNLOAD.items() if key != "name")],
        discover=DISCOVER,
    shell:
        "{params.discover:q} library download {params.choice:q} --threads {threads} --out {output:q} 2> {log:q}"


rule draw:
    """Draw a benchmark's targets by length and pairwise identity, from the library or from a sheet of candidates."""
    input:
        library=LIBRARY,
    output:
        sheet=f"{RESULTS}/sheets/{{benchmark}}.drawn.tsv",
    log:
        f"{RESULTS}/logs/draw/{{benchmark}}.log",
    benchmark:
        f"{RESULTS}/logs/draw/{{benchmark}}.usage.tsv"
    localrule: True
    conda:
        "../envs/discover.yaml"
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(60),
    params:
        wanted=wanted_draw,
        source=lambda wildcards: json.dumps(PLAN.candidates[wildcards.benchmark]),
        library=library_folder,
        downloads=DOWNLOADS,
        state=candidates_state,
        code=code_fingerprint("benchmark.drawing", "benchmark.clusters", imports=False),
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage draw --wanted {params.wanted:q} --source {params.source:q}"
        " --library {params.library:q} --downloads {params.downloads:q} --out {output:q} 2> {log:q}"


rule grade:
    """Sort drawn targets into subsets, by blastp's best E-value among the templates that each may use."""
    input:
        sheet=rules.draw.output.sheet,
        library=LIBRARY,
        list=lambda wildcards: PLAN.rules[wildcards.benchmark].list or [],
    output:
        sheet=f"{RESULTS}/sheets/{{benchmark}}.tsv",
    log:
        f"{RESULTS}/logs/grade/{{benchmark}}.log",
    benchmark:
        f"{RESULTS}/logs/grade/{{benchmark}}.usage.tsv"
    conda:
        "../envs/baselines.yaml"
    threads: THREADS
    resources:
        mem_mb=growing(2000),
        runtime=growing(120),
    params:
        shares=lambda wildcards: json.dumps(PLAN.draws[wildcards.benchmark].subsets),
        rules=lambda wildcards: PLAN.rules[wildcards.benchmark].model_dump_json(),
        sources=json.dumps(PLAN.listed),
        library=library_folder,
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage grade --sheet {input.sheet:q} --shares {params.shares:q} --rules {params.rules:q}"
        " --sources {params.sources:q} --library {params.library:q} --threads {threads} --out {output:q} 2> {log:q}"


rule targets:
    """Download the natives here, and settle each target's sequence."""
    input:
        library=library_for_targets,
        drawn=DRAWN_SHEETS,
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
        sources=json.dumps(PLAN.sources),
        shards=len(PLAN.shards),
        library=lambda wildcards, input: input.library and library_folder(wildcards, input),
        downloads=DOWNLOADS,
        state=lambda wildcards: PLAN.state_of_shard(int(wildcards.shard)),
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
        lists=[own.list for own in PLAN.rules.values() if own.list],
    output:
        excluded=directory(f"{RESULTS}/excluded/{{shard}}"),
    log:
        f"{RESULTS}/logs/exclude/{{shard}}.log",
    benchmark:
        f"{RESULTS}/logs/exclude/{{shard}}.usage.tsv"
    conda:
        f"../envs/{'baselines' if any(own.blast_evalue for own in PLAN.rules.values()) else 'discover'}.yaml"
    threads: THREADS
    resources:
        mem_mb=growing(2000),
        runtime=growing(60),
    params:
        rules=exclusion_rules(),
        sources=json.dumps(PLAN.sources),
        library=library_folder,
        code=code_fingerprint("benchmark.exclusion", "search.exclude", "formats.ids", "formats.exclusions", imports=False),
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage exclude --targets {input.targets:q} --labels {input.labels:q}"
        " --sources {params.sources:q} --rules {params.rules:q} --library {params.library:q} --threads {threads}"
        " --out {output:q} 2> {log:q}"
