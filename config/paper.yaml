# The paper's three tables at its scale: snakemake --cores 32 --configfile config/paper.yaml
# Rules download the templates and the natives. It needs blastp. `most_targets: 10` makes a trial of it.
results: results/paper
# The paper's 70,670 templates were the PDB at 70% identity, from before the CAMEO targets' release.
download: { name: pdb, identity: 70, before: 2018-12-08 }

# To use your own sheet for one of these, give it `targets: SHEET`.
benchmarks:
  cameo:
    tables: [1, 2]
    # The paper's 117 are probably those of this length. Its 60 very hard ones were those that HHpred failed on.
    draw:
      sheet: "bundled:cameo.tsv"
      lengths: [50, 500]
      max_identity: 1
      subsets: { hard: 57, "hard, very hard": 60 }
    exclude: { before: 2018-12-08, max_identity: 1 }

  # We lack the next two lists, so sets of their size are drawn from the library by their criteria.
  muster:
    tables: [2]
    draw: { count: 86, lengths: [50, 633], max_identity: 0.25, seed: 1 }
    exclude: { max_identity: 0.2, blast_evalue: 0.05 }
  cather:
    tables: [3]
    draw: { count: 480, lengths: [50, 500], max_identity: 0.25, seed: 2, subsets: { easy: 304, medium: 45, hard: 131 } }
    exclude: { max_identity: 0.3 }
