"""One module for each file format. Only here do positions count from 1."""
