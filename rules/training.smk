from discover_core.training.config import DATA, SHIPPED_STEPS, SharedSteps

TRAINING_STEPS = CONFIG.training.steps if CONFIG.training else SHIPPED_STEPS
SHARED_STEPS = CONFIG.training.shared_steps if CONFIG.training else SharedSteps()
SIZES = list(TRAINING_STEPS)
WEIGHTS, WORK = f"{RESULTS}/weights", f"{RESULTS}/training"
SMALL_MODEL = SIZES[-1] if len(SIZES) > 1 else ""


use rule language_model as training_model with:
    output:
        touch(f"{WORK}/language_model-{{size}}.ready"),
    log:
        f"{RESULTS}/logs/training/language_model-{{size}}.log",
    benchmark:
        f"{RESULTS}/logs/training/language_model-{{size}}.usage.tsv"
    params:
        networks=lambda wildcards: json.dumps({"language_model": wildcards.size}),


rule count_torsions:
    """Count the builder's Ramachandran tables. The rules below are other steps of the same command."""
    input:
        unpack(training_files),
    output:
        f"{WEIGHTS}/ramachandran.safetensors",
    log:
        f"{RESULTS}/logs/training/ramachandran.log",
    benchmark:
        f"{RESULTS}/logs/training/ramachandran.usage.tsv"
    conda:
        "../envs/discover.yaml"
    threads: 16
    resources:
        mem_mb=growing(8000),
        runtime=growing(240),
    params:
        step="ramachandran",
        steps=0,
        other_model="",
        chains=SHARED_STEPS.chains,
        start_from="",
        data=lambda wildcards: json.dumps(training_files(wildcards)),
        networks=trained_networks,
        work=lambda wildcards: WORK,
        discover=DISCOVER,
    shell:
        "{params.discover:q} stage train --step {params.step} --steps {params.steps} --data {params.data:q}"
        " --networks {params.networks:q} --other-model {params.other_model:q} --start-from {params.start_from:q}"
        " --chains {params.chains} --work {params.work:q} --threads {threads} 2> {log:q}"


# Align the domains with their relatives, by TM-align.
use rule count_torsions as align_relatives with:
    input:
        unpack(training_files),
    output:
        touch(f"{WORK}/relatives.ready"),
    log:
        f"{RESULTS}/logs/training/relatives.log",
    benchmark:
        f"{RESULTS}/logs/training/relatives.usage.tsv"
    params:
        step="relatives",
        steps=0,


# Run the language model over the domains and the chains.
use rule count_torsions as embed_domains with:
    input:
        unpack(training_files),
        model=rules.training_model.output,
    output:
        touch(f"{WORK}/embedded-{{size}}.ready"),
    log:
        f"{RESULTS}/logs/training/embed-{{size}}.log",
    benchmark:
        f"{RESULTS}/logs/training/embed-{{size}}.usage.tsv"
    params:
        step="embed",
        steps=0,


# Train the residue network, and with the first size the template network.
use rule count_torsions as train_vectors with:
    input:
        unpack(training_files),
        relatives=rules.align_relatives.output,
        states=rules.embed_domains.output,
        template=shared_template_network,
    output:
        f"{WORK}/before-chains/residue-{{size}}.safetensors",
    log:
        f"{RESULTS}/logs/training/vectors-{{size}}.log",
    benchmark:
        f"{RESULTS}/logs/training/vectors-{{size}}.usage.tsv"
    params:
        step="vectors",
        steps=lambda wildcards: TRAINING_STEPS[wildcards.size].vectors,
        other_model=larger_model,


# Train them further on the domains of whole chains.
use rule count_torsions as widen_vectors with:
    input:
        unpack(training_files),
        residue=rules.train_vectors.output,
    output:
        f"{WEIGHTS}/residue-{{size}}.safetensors",
    log:
        f"{RESULTS}/logs/training/chain_vectors-{{size}}.log",
    benchmark:
        f"{RESULTS}/logs/training/chain_vectors-{{size}}.usage.tsv"
    params:
        step="chain_vectors",
        steps=lambda wildcards: TRAINING_STEPS[wildcards.size].chain_vectors,
        other_model=larger_model,


# Train the first pass on the cut domains.
use rule count_torsions as train_pairs with:
    input:
        unpack(training_files),
        states=rules.embed_domains.output,
    output:
        f"{WORK}/before-chains/pair-{{size}}.safetensors",
    log:
        f"{RESULTS}/logs/training/pairs-{{size}}.log",
    benchmark:
        f"{RESULTS}/logs/training/pairs-{{size}}.usage.tsv"
    params:
        step="pairs",
        steps=lambda wildcards: TRAINING_STEPS[wildcards.size].pairs,


# Train it further on the whole chains. The first size teaches the others.
use rule count_torsions as widen_pairs with:
    input:
        unpack(training_files),
        pair=rules.train_pairs.output,
        teacher=teaching_networks,
    output:
        f"{WEIGHTS}/pair-{{size}}.safetensors",
    log:
        f"{RESULTS}/logs/training/chain_pairs-{{size}}.log",
    benchmark:
        f"{RESULTS}/logs/training/chain_pairs-{{size}}.usage.tsv"
    params:
        step="chain_pairs",
        steps=lambda wildcards: TRAINING_STEPS[wildcards.size].chain_pairs,
        other_model=larger_model,


# Distil the disorder network from metapredict.
use rule count_torsions as train_disorder with:
    input:
        unpack(training_files),
    output:
        network=f"{WEIGHTS}/disorder.safetensors",
        scores=f"{WORK}/disorder.safetensors",
    log:
        f"{RESULTS}/logs/training/disorder.log",
    benchmark:
        f"{RESULTS}/logs/training/disorder.usage.tsv"
    params:
        step="disorder",
        steps=SHARED_STEPS.disorder,


# Fit the hit classifier and the domain parser on the validation folds and chains.
use rule count_torsions as train_judge with:
    input:
        unpack(training_files),
        residue=rules.widen_vectors.output,
        pair=rules.widen_pairs.output,
    output:
        f"{WEIGHTS}/judge-{{size}}.safetensors",
    log:
        f"{RESULTS}/logs/training/judge-{{size}}.log",
    benchmark:
        f"{RESULTS}/logs/training/judge-{{size}}.usage.tsv"
    params:
        step="judge",
        steps=lambda wildcards: TRAINING_STEPS[wildcards.size].judge,


# Fit the chain CRF and TreeCRF on the validation folds.
use rule count_torsions as train_treecrf with:
    input:
        unpack(training_files),
        residue=rules.widen_vectors.output,
        pair=rules.widen_pairs.output,
    output:
        f"{WEIGHTS}/treecrf-{{size}}.safetensors",
    log:
        f"{RESULTS}/logs/training/treecrf-{{size}}.log",
    benchmark:
        f"{RESULTS}/logs/training/treecrf-{{size}}.usage.tsv"
    params:
        step="treecrf",
        steps=lambda wildcards: TRAINING_STEPS[wildcards.size].treecrf,


# Train the second pass, on the searches of the training chains.
use rule count_torsions as train_second_pass with:
    input:
        unpack(training_files),
        disorder=rules.train_disorder.output,
        judges=expand(rules.train_judge.output, size=SIZES),
    output:
        f"{WEIGHTS}/second_pass.safetensors",
    log:
        f"{RESULTS}/logs/training/second_pass.log",
    benchmark:
        f"{RESULTS}/logs/training/second_pass.usage.tsv"
    params:
        step="second_pass",
        steps=SHARED_STEPS.second_pass,
        other_model=SMALL_MODEL,


# Fit the confidence, on models of the validation chains.
use rule count_torsions as train_confidence with:
    input:
        unpack(training_files),
        disorder=rules.train_disorder.output,
        torsions=rules.count_torsions.output,
        second_pass=rules.train_second_pass.output,
    output:
        f"{WEIGHTS}/confidence.safetensors",
    log:
        f"{RESULTS}/logs/training/confidence.log",
    benchmark:
        f"{RESULTS}/logs/training/confidence.usage.tsv"
    params:
        step="confidence",
        steps=SHARED_STEPS.confidence,
        other_model=SMALL_MODEL,


# Log the best weights of the builder's terms under the config's networks. They are constants of the code.
use rule count_torsions as term_weights with:
    input:
        unpack(training_files),
        model=rules.language_model.output,
    output:
        touch(f"{WORK}/term_weights.ready"),
    log:
        f"{RESULTS}/logs/training/term_weights.log",
    benchmark:
        f"{RESULTS}/logs/training/term_weights.usage.tsv"
    params:
        step="term_weights",
        steps=SHARED_STEPS.term_weights,
        networks=lambda wildcards: json.dumps(NETWORKS),


# Record what the weights are, and what code they fit.
use rule count_torsions as weights with:
    input:
        unpack(training_files),
        confidence=rules.train_confidence.output,
        treecrf=expand(rules.train_treecrf.output, size=SIZES),
    output:
        f"{WEIGHTS}/manifest.json",
    log:
        f"{RESULTS}/logs/training/manifest.log",
    benchmark:
        f"{RESULTS}/logs/training/manifest.usage.tsv"
    params:
        step="manifest",
        steps=0,


# Fit both CRFs on top of the shipped networks, for this run's variants.
use rule count_torsions as refit_treecrf with:
    input:
        unpack(training_files),
        model=rules.language_model.output,
    output:
        weights=directory(f"{RESULTS}/treecrf_weights"),
    log:
        f"{RESULTS}/logs/training/refit.log",
    benchmark:
        f"{RESULTS}/logs/training/refit.usage.tsv"
    params:
        step="treecrf",
        steps=CONFIG.scope.pairs if CONFIG.scope else 300,
        networks=lambda wildcards, output: json.dumps(NETWORKS | {"weights": output.weights}),
        start_from=Options(**NETWORKS).weights,
        weights=weights_of("template", "residue", "pair", "judge", "disorder"),
