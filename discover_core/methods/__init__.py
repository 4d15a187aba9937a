"""The threading methods."""
