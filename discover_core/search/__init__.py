"""Exclusion, the two stages, and confidence."""
