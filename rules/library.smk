SHARDED = bool(CONFIG.templates) and CONFIG.library_shards > 1
INDEXED_PROFILES = CONFIG.profiles if CONFIG.templates and CONFIG.index_profiles else None


rule library_shard:
    """Store and index one share of the templates. A Foldcomp database is cut up; any other file goes to one shard."""
    output:
        library=temp(directory(f"{RESULTS}/library_shards/{{part}}-of-{{parts}}")),
    log:
        f"{RESULTS}/logs/library_shard/{{part}}-of-{{parts}}.log",
    benchmark:
        f"{RESULTS}/logs/library_shard/{{part}}-of-{{parts}}.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: 1
    resources:
        mem_mb=growing(3000),
        runtime=growing(120),
    params:
        templates=CONFIG.templates,
        profiles=["--profiles", INDEXED_PROFILES] if INDEXED_PROFILES else [],
        networks=["--weights", CONFIG.weights] if CONFIG.weights else [],
        state=state_of([*CONFIG.templates, INDEXED_PROFILES]),
        weights=weights_of("template"),
        code=code_fingerprint("library.build"),
        discover=DISCOVER,
    shell:
        "{params.discover:q} library build {params.templates:q} --shard {wildcards.part}/{wildcards.parts}"
        " {params.profiles:q} {params.networks:q} --threads {threads} --out {output:q} 2> {log:q}"


rule library:
    """Store the templates, and index them with the template network; or merge the shards that did."""
    input:
        shards=expand(rules.library_shard.output, part=range(1, CONFIG.library_shards + 1), parts=CONFIG.library_shards) * SHARDED,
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
        command=library_command,
        profiles=["--profiles", INDEXED_PROFILES] if INDEXED_PROFILES and not SHARDED else [],
        networks=["--weights", CONFIG.weights] if CONFIG.weights else [],
        state=state_of([*CONFIG.templates, INDEXED_PROFILES]),
        weights=weights_of("template"),
        code=code_fingerprint("library.build", "library.starter"),
        discover=DISCOVER,
    shell:
        "{params.discover:q} {params.command:q} {params.profiles:q} {params.networks:q} --threads {threads}"
        " --out {output:q} 2> {log:q}"
