"""TreeThreader."""
