"""Comparing with native structures. Nothing here feeds a prediction."""
