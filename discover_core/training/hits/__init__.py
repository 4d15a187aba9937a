"""Fitting the domain parser and the hit classifier, on proteins that the networks never saw.

`queries` makes queries of every kind that users bring, with the truth about them. `domains` fits the parser on their
predictions. `lists` runs the real search on them, `fit` learns from those lists, and `recipe` joins the steps.
"""
