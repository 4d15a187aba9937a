"""ESM-2, the networks on top of it and on templates, and the bundle of their weights."""

import os

# The pair network's arrays are so large that faulting in their pages takes a third of its time. With this, torch asks
# Linux for huge pages, as numpy does by default.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
