rule library:
    input:
        templates=PLAN.template_files,
    output:
        library=directory(f"{RESULTS}/library"),
    log:
        f"{RESULTS}/logs/library.log",
    conda:
        "../envs/discover.yaml"
    threads: 8
    params:
        discover=DISCOVER,
        command=PLAN.library_command,
        models=PLAN.model_arguments,
        version=PLAN.version("template"),
    shell:
        "{params.discover:q} {params.command:q} {params.models:q} --threads {threads} --out {output.library:q} 2> {log:q}"
