"""ESM-2, the networks on top of it and on templates, and the bundle of their weights."""
