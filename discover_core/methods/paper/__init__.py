"""DisCovER as published."""
