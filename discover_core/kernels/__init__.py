"""Compiled kernels. Arrays in, arrays out: no files and no records."""
