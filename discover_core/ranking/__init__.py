"""From alignments to hits."""
