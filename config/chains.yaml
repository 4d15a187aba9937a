# The three tables at the paper's size, on data that need no download: docs/figures.md describes them.
# The targets are new to our networks: CAMEO's of 2022, CASP15's domains, and chains of the test split.
# It needs blastp. `--config most_targets=10` makes a trial of it.
results: results/chains
templates: [data/chains/pdb]
profiles: data/chains/features

benchmarks:
  # The library is older than these two, and has no dates.
  cameo183:
    tables: [1, 2]
    draw: { sheet: "bundled:cameo183.tsv", lengths: [1, 5000], max_identity: 1, subsets: { easy: 66, hard: 57, "hard, very hard": 60 } }
    natives: data/cameo183
    sequences: data/cameo183/sequences.fasta
    exclude: { max_identity: 1 }
  casp15:
    tables: [1]
    targets: "bundled:casp15.tsv"
    natives: data/targets/casp15
    sequences: data/targets/casp15/sequences.fasta
    exclude: { max_identity: 1 }

  muster:
    tables: [2]
    draw: { table: data/labels/chains_split.tsv, split: test, count: 86, lengths: [50, 633], seed: 1 }
    exclude: { max_identity: 0.2, blast_evalue: 0.05 }
  cather:
    tables: [3]
    draw:
      table: data/labels/chains_split.tsv
      split: test
      count: 480
      seed: 2
      subsets: { easy: 304, medium: 45, hard: 131 }
    exclude: { max_identity: 0.3 }
