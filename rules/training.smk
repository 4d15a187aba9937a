rule align_relatives:
    input:
        PLAN.training_files,
    output:
        f"{RESULTS}/training/relatives.npz",
    log:
        f"{RESULTS}/logs/training/relatives.log",
    conda:
        "../envs/discover.yaml"
    params:
        discover=DISCOVER,
        arguments=PLAN.training_arguments("relatives"),
    shell:
        "{params.discover:q} stage train {params.arguments:q} --threads {threads} 2> {log:q}"


rule embed_domains:
    input:
        PLAN.training_files,
    output:
        touch(f"{RESULTS}/training/{{size}}/embedded"),
    log:
        f"{RESULTS}/logs/training/embed-{{size}}.log",
    conda:
        "../envs/discover.yaml"
    threads: 32
    params:
        discover=DISCOVER,
        arguments=lambda wildcards: PLAN.training_arguments("embed", wildcards.size),
    shell:
        "{params.discover:q} stage train {params.arguments:q} --threads {threads} 2> {log:q}"


rule train_vectors:
    input:
        rules.align_relatives.output,
        rules.embed_domains.output,
        shared_template_network,
    output:
        f"{RESULTS}/weights/residue-{{size}}.safetensors",
    log:
        f"{RESULTS}/logs/training/vectors-{{size}}.log",
    conda:
        "../envs/discover.yaml"
    params:
        discover=DISCOVER,
        arguments=lambda wildcards: PLAN.training_arguments("vectors", wildcards.size),
    shell:
        "{params.discover:q} stage train {params.arguments:q} --threads {threads} 2> {log:q}"


rule train_pairs:
    input:
        rules.embed_domains.output,
    output:
        f"{RESULTS}/weights/pair-{{size}}.safetensors",
    log:
        f"{RESULTS}/logs/training/pairs-{{size}}.log",
    conda:
        "../envs/discover.yaml"
    params:
        discover=DISCOVER,
        arguments=lambda wildcards: PLAN.training_arguments("pairs", wildcards.size),
    shell:
        "{params.discover:q} stage train {params.arguments:q} --threads {threads} 2> {log:q}"


rule train_judge:
    input:
        rules.train_vectors.output,
        rules.train_pairs.output,
    output:
        f"{RESULTS}/weights/judge-{{size}}.safetensors",
    log:
        f"{RESULTS}/logs/training/judge-{{size}}.log",
    conda:
        "../envs/discover.yaml"
    threads: 32
    params:
        discover=DISCOVER,
        arguments=lambda wildcards: PLAN.training_arguments("judge", wildcards.size),
    shell:
        "{params.discover:q} stage train {params.arguments:q} --threads {threads} 2> {log:q}"


rule count_torsions:
    input:
        PLAN.training_files,
    output:
        f"{RESULTS}/weights/ramachandran.safetensors",
    log:
        f"{RESULTS}/logs/training/ramachandran.log",
    conda:
        "../envs/discover.yaml"
    params:
        discover=DISCOVER,
        arguments=PLAN.training_arguments("ramachandran"),
    shell:
        "{params.discover:q} stage train {params.arguments:q} --threads {threads} 2> {log:q}"


rule weights:
    input:
        expand(rules.train_judge.output, size=PLAN.training_steps),
        rules.count_torsions.output,
