"""Restraints, and the two builders that take them."""
