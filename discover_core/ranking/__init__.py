"""From alignments to a list of hits.

`features` describes an alignment in numbers, which the fitted `classifier` reads. `judge` turns its outputs into
hits in order. `domains` finds the stretches that deserve another search, and `selection` puts all searches together
and picks the builder's templates.
"""
