"""Stage 1: from a whole library to a shortlist.

`exclude` settles which templates a query may use. A method turns the query into a `scorer.Scorer`, `blocks` runs its
recurrence over many templates at once, and `shortlist` keeps the best, behind a prefilter if the library is large.
"""
