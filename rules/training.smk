from discover_core.training.config import SHIPPED_STEPS

TRAINING_STEPS = CONFIG.training.steps if CONFIG.training else SHIPPED_STEPS


rule align_relatives:
    """Align the training domains with their relatives."""
    input:
        unpack(training_files),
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
        mem_mb=growing(8000),
        runtime=growing(240),
    params:
        steps=0,
        networks=trained_networks,
        work=lambda wildcards: f"{RESULTS}/training",
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage train --data {input.data:q} --labels {input.labels:q} --steps {params.steps:q}"
        " --networks {params.networks:q} --work {params.work:q} --step relatives --threads {threads} 2> {log:q}"


rule embed_domains:
    """Run the language model over the training and validation domains."""
    input:
        unpack(training_files),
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
        steps=0,
        networks=trained_networks,
        work=lambda wildcards: f"{RESULTS}/training",
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage train --data {input.data:q} --labels {input.labels:q} --steps {params.steps:q}"
        " --networks {params.networks:q} --work {params.work:q} --step embed --threads {threads} 2> {log:q}"


rule train_vectors:
    """Train the residue network, and with the first size the template network."""
    input:
        unpack(training_files),
        relatives=rules.align_relatives.output,
        embedded=rules.embed_domains.output,
        template=shared_template_network,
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
        steps=lambda wildcards: TRAINING_STEPS[wildcards.size].vectors,
        networks=trained_networks,
        work=lambda wildcards: f"{RESULTS}/training",
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage train --data {input.data:q} --labels {input.labels:q} --steps {params.steps:q}"
        " --networks {params.networks:q} --work {params.work:q} --step vectors --threads {threads} 2> {log:q}"


rule train_pairs:
    """Train the pair network."""
    input:
        unpack(training_files),
        embedded=rules.embed_domains.output,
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
        steps=lambda wildcards: TRAINING_STEPS[wildcards.size].pairs,
        networks=trained_networks,
        work=lambda wildcards: f"{RESULTS}/training",
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage train --data {input.data:q} --labels {input.labels:q} --steps {params.steps:q}"
        " --networks {params.networks:q} --work {params.work:q} --step pairs --threads {threads} 2> {log:q}"


rule train_judge:
    """Fit the hit classifier on the validation folds."""
    input:
        unpack(training_files),
        residue=rules.train_vectors.output,
        pair=rules.train_pairs.output,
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
        runtime=growing(240),
    params:
        steps=lambda wildcards: TRAINING_STEPS[wildcards.size].judge,
        networks=trained_networks,
        work=lambda wildcards: f"{RESULTS}/training",
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage train --data {input.data:q} --labels {input.labels:q} --steps {params.steps:q}"
        " --networks {params.networks:q} --work {params.work:q} --step judge --threads {threads} 2> {log:q}"


rule train_treecrf:
    """Fit the chain CRF and TreeCRF on the validation folds."""
    input:
        unpack(training_files),
        residue=rules.train_vectors.output,
        pair=rules.train_pairs.output,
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
        runtime=growing(240),
    params:
        steps=lambda wildcards: TRAINING_STEPS[wildcards.size].treecrf,
        networks=trained_networks,
        work=lambda wildcards: f"{RESULTS}/training",
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage train --data {input.data:q} --labels {input.labels:q} --steps {params.steps:q}"
        " --networks {params.networks:q} --work {params.work:q} --step treecrf --threads {threads} 2> {log:q}"


rule refit_treecrf:
    """Fit them on top of the shipped networks, for this run's variants."""
    input:
        unpack(training_files),
        model=rules.language_model.output,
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
        runtime=growing(240),
    params:
        steps=CONFIG.scope.pairs if CONFIG.scope else 300,
        networks=lambda wildcards, output: json.dumps(NETWORKS | {"weights": output.weights}),
        work=lambda wildcards: f"{RESULTS}/training",
        start_from=Options(**NETWORKS).weights,
        weights=weights_of("template", "residue", "pair", "judge"),
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage train --data {input.data:q} --labels {input.labels:q} --steps {params.steps:q}"
        " --networks {params.networks:q} --work {params.work:q} --start-from {params.start_from:q} --step treecrf"
        " --threads {threads} 2> {log:q}"


rule count_torsions:
    """Count the builder's Ramachandran tables."""
    input:
        unpack(training_files),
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
        mem_mb=growing(8000),
        runtime=growing(240),
    params:
        steps=0,
        networks=trained_networks,
        work=lambda wildcards: f"{RESULTS}/training",
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage train --data {input.data:q} --labels {input.labels:q} --steps {params.steps:q}"
        " --networks {params.networks:q} --work {params.work:q} --step ramachandran --threads {threads} 2> {log:q}"


rule weights:
    input:
        expand(rules.train_judge.output, size=TRAINING_STEPS),
        expand(rules.train_treecrf.output, size=TRAINING_STEPS),
        rules.count_torsions.output,
