# Alignments of given pairs against curated ones: MALIDUP's duplicated domains and MALISAM's analogous motifs
# (Cheng, Kim and Grishin 2008). tables/alignments has each variant's F1 beside the published peers'.
results: results/pairs
templates: [data/malidup/pdb, data/malisam/pdb]
exclude: { max_identity: 1 }
benchmarks:
  malidup: { pairs: data/malidup/pairs.tsv, natives: data/malidup/pdb, tables: [] }
  malisam: { pairs: data/malisam/pairs.tsv, natives: data/malisam/pdb, tables: [] }

defaults: { settings: { domains: off } }
variants:
  discover: { method: discover }
  paper: { method: paper }
  treecrf: { method: treecrf }
  hhalign: { baseline: hhsearch, if_installed: true }
  tm_align: { baseline: oracle }
