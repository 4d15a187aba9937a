# What `discover thread` makes of blind targets: CAMEO's of August to October 2022, and CASP15's domains.
# The library is older than both, and has no dates.
results: results/blind
templates: [data/chains/pdb]
exclude: { max_identity: 1 }
benchmarks:
  cameo183: { tables: [1], targets: "bundled:cameo183.tsv", natives: data/cameo183, sequences: data/cameo183/sequences.fasta }
  casp15: { tables: [1], targets: "bundled:casp15.tsv", natives: data/targets/casp15, sequences: data/targets/casp15/sequences.fasta }
variants:
  discover: { method: discover }
