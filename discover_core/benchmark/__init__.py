"""The stages one at a time, over files, for Snakemake."""
