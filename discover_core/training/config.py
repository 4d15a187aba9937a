"""The `training` part of the pipeline's config."""

from discover_core.config import Count, Settings


class Steps(Settings):
    """How long each size's networks are trained: optimiser steps, domains for the judge, and pairs for TreeCRF."""

    vectors: Count
    pairs: Count
    chain_vectors: Count = 700
    chain_pairs: Count = 3000
    """With `chain_vectors`: the further steps on whole chains, after those on cut domains."""
    judge: Count
    treecrf: Count = 300


class SharedSteps(Settings):
    """The same for what serves every size: optimiser steps, and queries for the confidence and the builder."""

    chains: Count = 3000
    """The most training chains that are used. 650M's embedding of one takes 4 MB on average."""
    disorder: Count = 2000
    second_pass: Count = 3600
    confidence: Count = 130
    term_weights: Count = 60


SHIPPED_STEPS = {
    "650M": Steps(vectors=1500, pairs=11000, judge=700),
    "35M": Steps(vectors=600, pairs=1200, chain_vectors=300, chain_pairs=2000, judge=300),
}
DATA = ("data", "labels", "chains", "chain_split", "chain_domains", "sequences")
"""The keys that name the training data."""


class Training(Settings):
    """For the `weights` target. Refitting TreeCRF needs only `data` and `labels`."""

    data: str
    """A folder of SCOPe domains, with pdb/ and features/."""
    labels: str
    """Their table, with the columns id, sccs and split."""
    chains: str | None = None
    """A folder of whole chains, with pdb/ and features/."""
    chain_split: str | None = None
    """Their table, with the columns id, split and cluster."""
    chain_domains: str | None = None
    """Their CATH domains, with the columns id, chain, segments, cath, coverage and complete."""
    sequences: str | None = None
    """A FASTA file of full-length proteins, many with disordered regions."""
    refit_treecrf: bool = False
    """Fit TreeCRF in this run in place of using its shipped weights."""
    steps: dict[str, Steps] = SHIPPED_STEPS
    """By language model size. The first trains the template network, which the others share."""
    shared_steps: SharedSteps = SharedSteps()
