"""The features that threading compares, as arrays.

`query.QueryFeatures` holds what the networks predict from a sequence: vectors, profile, local structure, and the
distributions of each pair's distance and orientation. `template.TemplateFeatures` holds what is derived from a
structure, packed into the bytes that a library stores and stage 1 reads.
"""
