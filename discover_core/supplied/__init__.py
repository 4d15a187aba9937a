"""A user's own alignments and predictions for a query: finding them, checking them and mixing them in."""
