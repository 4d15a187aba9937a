rule align_relatives:
    """Align the training domains with their relatives."""
    input:
        PLAN.training_files,
    output:
        f"{RESULTS}/training/relatives.npz",
    log:
        f"{RESULTS}/logs/training/relatives.log",
    benchmark:
        f"{RESULTS}/logs/training/relatives.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(60),
    params:
        discover=DISCOVER,
        arguments=PLAN.training_arguments("relatives"),
    shell:
        "{params.discover:q} stage train {params.arguments:q} --threads {threads} 2> {log:q}"


rule embed_domains:
    """Run the language model over the training and validation domains."""
    input:
        PLAN.training_files,
    output:
        touch(f"{RESULTS}/training/{{size}}/embedded"),
    log:
        f"{RESULTS}/logs/training/embed-{{size}}.log",
    benchmark:
        f"{RESULTS}/logs/training/embed-{{size}}.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: 16
    resources:
        mem_mb=growing(8000),
        runtime=growing(240),
    params:
        discover=DISCOVER,
        arguments=lambda wildcards: PLAN.training_arguments("embed", wildcards.size),
    shell:
        "{params.discover:q} stage train {params.arguments:q} --threads {threads} 2> {log:q}"


rule train_vectors:
    """Train the residue network, and with the first size the template network."""
    input:
        rules.align_relatives.output,
        rules.embed_domains.output,
        shared_template_network,
    output:
        f"{RESULTS}/weights/residue-{{size}}.safetensors",
    log:
        f"{RESULTS}/logs/training/vectors-{{size}}.log",
    benchmark:
        f"{RESULTS}/logs/training/vectors-{{size}}.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: 1
    resources:
        mem_mb=growing(8000),
        runtime=growing(240),
    params:
        discover=DISCOVER,
        arguments=lambda wildcards: PLAN.training_arguments("vectors", wildcards.size),
    shell:
        "{params.discover:q} stage train {params.arguments:q} --threads {threads} 2> {log:q}"


rule train_pairs:
    """Train the pair network."""
    input:
        rules.embed_domains.output,
    output:
        f"{RESULTS}/weights/pair-{{size}}.safetensors",
    log:
        f"{RESULTS}/logs/training/pairs-{{size}}.log",
    benchmark:
        f"{RESULTS}/logs/training/pairs-{{size}}.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: 1
    resources:
        mem_mb=growing(8000),
        runtime=growing(240),
    params:
        discover=DISCOVER,
        arguments=lambda wildcards: PLAN.training_arguments("pairs", wildcards.size),
    shell:
        "{params.discover:q} stage train {params.arguments:q} --threads {threads} 2> {log:q}"


rule train_judge:
    """Fit the judge on the validation folds."""
    input:
        rules.train_vectors.output,
        rules.train_pairs.output,
    output:
        f"{RESULTS}/weights/judge-{{size}}.safetensors",
    log:
        f"{RESULTS}/logs/training/judge-{{size}}.log",
    benchmark:
        f"{RESULTS}/logs/training/judge-{{size}}.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: 16
    resources:
        mem_mb=growing(8000),
        runtime=growing(120),
    params:
        discover=DISCOVER,
        arguments=lambda wildcards: PLAN.training_arguments("judge", wildcards.size),
    shell:
        "{params.discover:q} stage train {params.arguments:q} --threads {threads} 2> {log:q}"


rule train_treecrf:
    """Fit the chain CRF and TreeCRF on the validation folds."""
    input:
        rules.train_vectors.output,
        rules.train_pairs.output,
    output:
        f"{RESULTS}/weights/treecrf-{{size}}.safetensors",
    log:
        f"{RESULTS}/logs/training/treecrf-{{size}}.log",
    benchmark:
        f"{RESULTS}/logs/training/treecrf-{{size}}.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: 8
    resources:
        mem_mb=growing(8000),
        runtime=growing(120),
    params:
        discover=DISCOVER,
        arguments=lambda wildcards: PLAN.training_arguments("treecrf", wildcards.size),
    shell:
        "{params.discover:q} stage train {params.arguments:q} --threads {threads} 2> {log:q}"


rule refit_treecrf:
    """Fit them on top of the shipped networks, for this run's variants."""
    input:
        PLAN.training_files,
        rules.language_model.output,
    output:
        weights=directory(f"{RESULTS}/treecrf_weights"),
    log:
        f"{RESULTS}/logs/training/refit.log",
    benchmark:
        f"{RESULTS}/logs/training/refit.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: 8
    resources:
        mem_mb=growing(8000),
        runtime=growing(120),
    params:
        discover=DISCOVER,
        arguments=PLAN.refit_arguments(),
        version=PLAN.version("template", "residue", "pair", "judge"),
    shell:
        "{params.discover:q} stage train {params.arguments:q} --threads {threads}"
        " --weights {output.weights:q} 2> {log:q}"


rule count_torsions:
    """Count the builder's Ramachandran tables."""
    input:
        PLAN.training_files,
    output:
        f"{RESULTS}/weights/ramachandran.safetensors",
    log:
        f"{RESULTS}/logs/training/ramachandran.log",
    benchmark:
        f"{RESULTS}/logs/training/ramachandran.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    params:
        discover=DISCOVER,
        arguments=PLAN.training_arguments("ramachandran"),
    shell:
        "{params.discover:q} stage train {params.arguments:q} --threads {threads} 2> {log:q}"


rule weights:
    input:
        expand(rules.train_judge.output, size=PLAN.training_steps),
        expand(rules.train_treecrf.output, size=PLAN.training_steps),
        rules.count_torsions.output,
