"""Template libraries: where their structures come from, how they are stored, and their index.

`sources` reads structures, `annotations` labels them, and `build` stores them. `named` does the same for public
libraries, with `download`, `classifications` and `pdb`. `store.Structures` is a stored library, and `index.Library` one
that is ready to search. Everything is memory-mapped, so that a library of millions opens at once.
"""
