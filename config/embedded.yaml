# What a bare `snakemake --cores 32` runs: the paper's three tables on small stand-ins from the starter library.
# It needs no data, and shows that the pipeline works. So few targets say nothing of accuracy: for that run paper.yaml.
benchmarks:
  # The starter library has no dates, so the identity limit stands in for CAMEO's date.
  cameo_stand_in: { targets: "bundled:cameo_stand_in.tsv", tables: [1, 2], exclude: { max_identity: 0.3 } }
  # Without MUSTER's BLAST rule, so that no other program is needed.
  muster_stand_in: { targets: "bundled:muster_stand_in.tsv", tables: [2], exclude: { max_identity: 0.2 } }
  cather_stand_in: { targets: "bundled:cather_stand_in.tsv", tables: [3], exclude: { max_identity: 0.3 } }

# Starting a job costs more than these targets do, so the variants run side by side, and not the shards.
shards: 1
threads: 1
