# The paper's CATHER protocol: no template over 30% identical. The sheet's subsets are easy, medium and hard.
# This is for your own sheet and templates. paper.yaml needs neither.
results: results/cather
targets: data/cather.tsv
templates: [data/templates]
exclude: { max_identity: 0.3 }

# As in the paper, our models have predicted restraints too.
defaults: { protocol: predicted }
variants:
  discover: { method: discover }
  paper: { method: paper }
  hhsearch: { baseline: hhsearch }
  mmseqs: { baseline: mmseqs }
