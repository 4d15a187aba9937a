"""The `training` part of the pipeline's config."""

from discover_core.config import Count, Settings


class Steps(Settings):
    """How long each size's networks are trained: optimiser steps, domains for the judge, and pairs for TreeCRF."""

    vectors: Count
    pairs: Count
    judge: Count
    treecrf: Count = 300


class SharedSteps(Settings):
    """The same for what serves every size: optimiser steps, and queries for the confidence and the builder."""

    disorder: Count = 2000
    confidence: Count = 200
    term_weights: Count = 60


SHIPPED_STEPS = {"650M": Steps(vectors=1500, pairs=11000, judge=700), "35M": Steps(vectors=600, pairs=1200, judge=300)}
DATA = ("data", "labels", "chains", "chain_split", "chain_domains", "sequences")
"""The keys that name the training data."""


class Training(Settings):
    """For the `weights` target. Refitting TreeCRF needs only `data` and `labels`."""

    data: str
    """A folder of SCOPe domains, with pdb/ and features/."""
    labels: str
    """Their table, with the columns id, sccs and split."""
    chains: str | None = None
    """A folder of whole chains, with pdb/."""
    chain_split: str | None = None
    """Their table, with the columns id, split and cluster."""
    chain_domains: str | None = None
    """Their CATH domains, with the columns chain, segments, cath and complete."""
    sequences: str | None = None
    """A FASTA file of full-length proteins, many with disordered regions."""
    refit_treecrf: bool = False
    """Fit TreeCRF in this run in place of using its shipped weights."""
    steps: dict[str, Steps] = SHIPPED_STEPS
    """By language model size. The first trains the template network, which the others share."""
    shared_steps: SharedSteps = SharedSteps()
