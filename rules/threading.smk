# Threading, stage by stage. Each rule calls the function of its name in discover_core/stages.py, as the command does.
# The equations are those of Bhattacharya et al. (2022), which `method: paper` follows. docs/methods.md has the rest.


rule predict:
    """Predict each target's profile, secondary structure, accessibility, torsions, distances and orientations.

    ESM-2 and our networks stand in for the paper's PSI-BLAST, SPIDER3 and trRosetta. A target's own files take the
    share `supplied` of a prediction.
    """
    input:
        targets=rules.targets.output.targets,
        model=rules.language_model.output,
    output:
        predictions=directory(f"{RESULTS}/predictions/{{job}}/{{shard}}"),
    log:
        f"{RESULTS}/logs/predict/{{job}}/{{shard}}.log",
    benchmark:
        f"{RESULTS}/logs/predict/{{job}}/{{shard}}.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: THREADS
    resources:
        mem_mb=growing(6000),
        runtime=growing(60),
    params:
        supplied=lambda wildcards: variant(wildcards).method.supplied,
        networks=json.dumps(NETWORKS),
        weights=weights_of("residue", "pair"),
        code=code_fingerprint("stages:predict"),
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage predict --targets {input.targets:q} --supplied {params.supplied:q}"
        " --networks {params.networks:q} --threads {threads} --out {output:q} 2> {log:q}"


rule scan:
    """Stage 1: score every template by residue features alone, and keep the `shortlist` with the best Z scores (Eq 5).

    `vectors: profile` is the paper's score (Eq 2) with its weights and gap costs, and `neighbourhood` adds Eq 4.
    """
    input:
        targets=rules.targets.output.targets,
        library=LIBRARY,
        predictions=output_of("predict"),
        excluded=rules.exclude.output.excluded,
    output:
        candidates=directory(f"{RESULTS}/candidates/{{job}}/{{shard}}.{{part}}of{{parts}}"),
    log:
        f"{RESULTS}/logs/scan/{{job}}/{{shard}}.{{part}}of{{parts}}.log",
    benchmark:
        f"{RESULTS}/logs/scan/{{job}}/{{shard}}.{{part}}of{{parts}}.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: THREADS
    resources:
        mem_mb=growing(3000),
        runtime=growing(60),
    params:
        settings=settings_of("scan"),
        subsets=entry("subsets"),
        library=library_folder,
        networks=json.dumps(NETWORKS),
        weights=weights_of("template"),
        code=code_fingerprint("stages:scan", "methods.*"),
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage scan --targets {input.targets:q} --predictions {input.predictions:q}"
        " --excluded {input.excluded:q} --settings {params.settings:q} --subsets {params.subsets:q}"
        " --library {params.library:q} --networks {params.networks:q} --part {wildcards.part}"
        " --parts {wildcards.parts} --threads {threads} --out {output:q} 2> {log:q}"


rule align:
    """Stage 2: align each shortlisted template by the predicted `distance` and `orientation` of residue pairs.

    `pair_score: eq6` is the paper's iterative double dynamic programming. Its scores give the Z scores of Eq 7.
    """
    input:
        targets=rules.targets.output.targets,
        library=LIBRARY,
        predictions=output_of("predict"),
        candidates=output_of("scan"),
        weights=refitted_weights,
    output:
        aligned=directory(f"{RESULTS}/aligned/{{job}}/{{shard}}"),
    log:
        f"{RESULTS}/logs/align/{{job}}/{{shard}}.log",
    benchmark:
        f"{RESULTS}/logs/align/{{job}}/{{shard}}.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: THREADS
    resources:
        mem_mb=growing(3000),
        runtime=growing(120),
    params:
        settings=settings_of("align"),
        subsets=entry("subsets"),
        library=library_folder,
        networks=aligner_networks,
        weights=aligner_weights,
        code=code_fingerprint("stages:align", "methods.*"),
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage align --targets {input.targets:q} --predictions {input.predictions:q}"
        " --candidates {input.candidates:q} --settings {params.settings:q} --subsets {params.subsets:q}"
        " --library {params.library:q} --networks {params.networks:q} --threads {threads} --out {output:q} 2> {log:q}"


rule judge:
    """Put the hits in order, and unless `probabilities` are off, say how likely each is to share the target's fold.

    `ranking: z` is the paper's order: the sum of the two stages' Z scores (Eq 1).
    """
    input:
        targets=rules.targets.output.targets,
        library=LIBRARY,
        predictions=output_of("predict"),
        excluded=rules.exclude.output.excluded,
        aligned=alignments,
    output:
        judged=directory(f"{RESULTS}/judged/{{job}}/{{shard}}"),
    log:
        f"{RESULTS}/logs/judge/{{job}}/{{shard}}.log",
    benchmark:
        f"{RESULTS}/logs/judge/{{job}}/{{shard}}.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: THREADS
    resources:
        mem_mb=growing(3000),
        runtime=growing(60),
    params:
        settings=settings_of("judge"),
        subsets=entry("subsets"),
        library=library_folder,
        networks=json.dumps(NETWORKS),
        weights=weights_of("judge"),
        code=code_fingerprint("stages", "methods.*"),
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage judge --targets {input.targets:q} --predictions {input.predictions:q}"
        " --excluded {input.excluded:q} --aligned {input.aligned:q} --settings {params.settings:q}"
        " --subsets {params.subsets:q} --library {params.library:q} --networks {params.networks:q} --threads {threads}"
        " --out {output:q} 2> {log:q}"


rule find_domains:
    """Cut each target into domains, and search each. Only with `domains` on, which the paper is not."""
    input:
        targets=rules.targets.output.targets,
        library=LIBRARY,
        predictions=output_of("predict"),
        excluded=rules.exclude.output.excluded,
        judged=output_of("judge"),
        weights=refitted_weights,
    output:
        judged=directory(f"{RESULTS}/domains/{{job}}/{{shard}}"),
    log:
        f"{RESULTS}/logs/find_domains/{{job}}/{{shard}}.log",
    benchmark:
        f"{RESULTS}/logs/find_domains/{{job}}/{{shard}}.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: THREADS
    resources:
        mem_mb=growing(3000),
        runtime=growing(120),
    params:
        settings=settings_of("find_domains"),
        subsets=entry("subsets"),
        library=library_folder,
        networks=aligner_networks,
        weights=weights_of("disorder"),
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage find_domains --targets {input.targets:q} --predictions {input.predictions:q}"
        " --excluded {input.excluded:q} --judged {input.judged:q} --settings {params.settings:q}"
        " --subsets {params.subsets:q} --library {params.library:q} --networks {params.networks:q} --threads {threads}"
        " --out {output:q} 2> {log:q}"


rule select:
    """Pick the hits to report and the templates to build from. The paper builds from its first hit alone."""
    input:
        targets=rules.targets.output.targets,
        library=LIBRARY,
        judged=searches,
    output:
        selection=directory(f"{RESULTS}/selections/{{job}}/{{shard}}"),
    log:
        f"{RESULTS}/logs/select/{{job}}/{{shard}}.log",
    benchmark:
        f"{RESULTS}/logs/select/{{job}}/{{shard}}.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    params:
        settings=settings_of("select"),
        max_templates=entry("max_templates"),
        subsets=entry("subsets"),
        library=library_folder,
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage select --targets {input.targets:q} --judged {input.judged:q}"
        " --settings {params.settings:q} --max-templates {params.max_templates:q} --subsets {params.subsets:q}"
        " --library {params.library:q} --out {output:q} 2> {log:q}"


rule build:
    """Build the models from the selected templates.

    `protocol: predicted` adds restraints from the predicted geometry, and `builder: modeller` is the paper's builder.
    With `max_templates: 0` there is no selection, and the prediction alone gives the model.
    """
    input:
        targets=rules.targets.output.targets,
        library=LIBRARY,
        predictions=output_of("predict"),
        selection=if_searched(output_of("select")),
    output:
        models=directory(f"{RESULTS}/models/{{job}}/{{shard}}"),
    log:
        f"{RESULTS}/logs/build/{{job}}/{{shard}}.log",
    benchmark:
        f"{RESULTS}/logs/build/{{job}}/{{shard}}.usage.tsv"
    conda:
        builder_environment
    threads: THREADS
    resources:
        mem_mb=growing(3000),
        runtime=growing(120),
    params:
        settings=settings_of("build"),
        subsets=entry("subsets"),
        library=library_folder,
        networks=json.dumps(NETWORKS),
        weights=weights_of("ramachandran", "second_pass", "disorder", "confidence"),
        code=code_fingerprint("stages:build", "report.folder"),
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage build --targets {input.targets:q} --predictions {input.predictions:q}"
        " --selection {input.selection:q} --settings {params.settings:q} --subsets {params.subsets:q}"
        " --library {params.library:q} --networks {params.networks:q} --threads {threads} --out {output:q} 2> {log:q}"
