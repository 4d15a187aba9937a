"""The user's own alignments, profiles and predictions for a query.

`files` finds each query's files and checks them against its sequence, `msa` works out what an alignment says, and
`blend` mixes all of it into the networks' predictions.
"""
