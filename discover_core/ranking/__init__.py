"""From alignments to a list of hits.

`features` describes an alignment by the numbers that `names` lists, and the fitted `classifier` reads those. `judge`
makes hits of its outputs. `parser` cuts a query into domains, and `domains` has each one searched. `cover` is the one
rule that picks among hits, by which `selection` orders them and chooses the builder's templates.
"""
