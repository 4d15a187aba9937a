"""The `training` part of the pipeline's config."""

from discover_core.config import Count, Settings


class Steps(Settings):
    """How long each network is trained: optimiser steps, queries for the judge, and pairs for TreeCRF."""

    vectors: Count
    pairs: Count
    judge: Count
    treecrf: Count = 300


SHIPPED_STEPS = {"650M": Steps(vectors=1500, pairs=11000, judge=716), "35M": Steps(vectors=600, pairs=1200, judge=250)}


class Training(Settings):
    """For the `weights` target, and for refitting TreeCRF."""

    data: str
    """A folder with pdb/ and features/."""
    labels: str
    """A table with the columns id, sccs and split."""
    refit_treecrf: bool = False
    """Fit TreeCRF in this run in place of using its shipped weights."""
    steps: dict[str, Steps] = SHIPPED_STEPS
    """By language model size. The first trains the template network, which the others share."""
