rule evaluate:
    input:
        library=rules.library.output.library,
        hits=hits_of,
        models=rules.build.output.models,
        natives=PLAN.native_files,
    output:
        scores=f"{RESULTS}/scores/{{variant}}/{{shard}}.tsv",
    log:
        f"{RESULTS}/logs/evaluate/{{variant}}/{{shard}}.log",
    conda:
        "../envs/discover.yaml"
    params:
        discover=DISCOVER,
        shard=lambda wildcards: PLAN.shard_arguments(wildcards.shard),
    shell:
        "{params.discover:q} stage evaluate {params.shard:q} --variant {wildcards.variant:q} --library {input.library:q}"
        " --hits {input.hits:q} --models {input.models:q} --out {output.scores:q} 2> {log:q}"


rule summarise:
    input:
        parts=expand(rules.evaluate.output.scores, variant=PLAN.variants, shard=range(PLAN.shards)),
    output:
        scores=f"{RESULTS}/scores.tsv",
        summary=f"{RESULTS}/summary.tsv",
    log:
        f"{RESULTS}/logs/summarise.log",
    conda:
        "../envs/discover.yaml"
    params:
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage summarise {input.parts:q} --scores {output.scores:q} --out {output.summary:q} 2> {log:q}"
