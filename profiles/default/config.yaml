# Snakemake uses this profile in every run, under any other. With it a killed run needs only to be started again:
# the workflow takes its own lock, which the system frees when the process dies.
rerun-incomplete: true
nolock: true
show-failed-logs: true
