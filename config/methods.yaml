# The methods of tables 1 and 3, for a config with `benchmarks` and no variants of its own. ablations.yaml adds table 2.
# Each method's first template is built under both of the paper's protocols, and tested against discover's under the same.
defaults: { protocol: template, max_templates: 1 }
variants:
  discover: { method: discover }
  paper: { method: paper }
  hhsearch: { baseline: hhsearch, if_installed: true }
  mmseqs: { baseline: mmseqs, if_installed: true }

  discover_restraints: { method: discover, protocol: predicted }
  paper_restraints: { method: paper, protocol: predicted, against: discover_restraints }
  hhsearch_restraints: { baseline: hhsearch, if_installed: true, protocol: predicted, against: discover_restraints }
  mmseqs_restraints: { baseline: mmseqs, if_installed: true, protocol: predicted, against: discover_restraints }

  # What `discover thread` builds, and what the predictions give with no search at all.
  discover_default: { method: discover, protocol: predicted, max_templates: 5, against: discover_restraints }
  no_template: { protocol: predicted, max_templates: 0, builder: builtin, against: discover_restraints }

claims:
  DisCovER beats profile threading:
    discover: [hhsearch, mmseqs]
    paper: [hhsearch, mmseqs]
    discover_restraints: [hhsearch_restraints]
    paper_restraints: [hhsearch_restraints]
  a template helps the predictions:
    discover_restraints: [no_template]
    discover_default: [no_template]
