"""Reading and writing files, with one module for each format. Only here do positions count from 1.

`fasta` reads queries, `structure` chains, and `inputs` whatever else goes with a query. `results`, `alignments` and
`model` write what a run finds. `files` and `tables` are the plumbing under all of them.
"""
