"""Comparing with native structures. Nothing here feeds a prediction.

`score` gives a model's TM-score, GDT-TS, lDDT and RMSD, and `soundness` checks its stereochemistry. `tm_align` makes
reference alignments, `pairs` picks remote relatives to train and test aligners on, and `decoys` makes sequences that
should find no hit.
"""
