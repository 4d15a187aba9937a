"""Building, storing and opening template libraries."""
