# Made by: python -m discover_core.benchmark.config > config/schema.yaml
$defs:
  Download:
    additionalProperties: false
    description: A public library, as `discover library download` makes it.
    properties:
      name: {default: pdb, pattern: '^[\w-]+$', type: string}
      identity:
        anyOf:
        - enum: [30, 40, 50, 70, 90, 95, 100]
          type: integer
        - {type: 'null'}
        default: null
      before:
        anyOf:
        - {format: date, type: string}
        - {type: 'null'}
        default: null
    title: Download
    type: object
  Draw:
    additionalProperties: false
    description: A set of targets that a rule draws, and writes to sheets/ under the results.
    properties:
      sheet:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
        description: The candidates. By default the library's templates.
      table:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
        description: Of those templates, only the ones in this table of `id` and perhaps `split` and `cluster`.
      split:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
        description: And only this split of the table.
      count:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: How many to draw. By default every candidate that passes.
      lengths:
        default: [50, 500]
        maxItems: 2
        minItems: 2
        prefixItems:
        - {minimum: 1, type: integer}
        - {minimum: 1, type: integer}
        type: array
      max_identity: {default: 0.25, description: Between any two of the targets., maximum: 1, minimum: 0, type: number}
      seed: {default: 0, minimum: 0, type: integer}
      subsets:
        additionalProperties: {minimum: 1, type: integer}
        default: {}
        description: From the easiest to the hardest, each with its share of the targets. Difficulty is blastp's best E-value.
        type: object
    title: Draw
    type: object
  Exclude:
    additionalProperties: false
    description: The templates that no variant may use.
    properties:
      list:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
        description: As for `discover thread --exclude`.
      max_identity: {default: 0.3, description: 1 leaves out none., maximum: 1, minimum: 0, type: number}
      blast_evalue:
        anyOf:
        - {exclusiveMinimum: 0, type: number}
        - {type: 'null'}
        default: null
      before:
        anyOf:
        - {format: date, type: string}
        - {type: 'null'}
        default: null
        description: A date such as 2018-12-08, quoted or not.
      keep_undated: {default: false, type: boolean}
    title: Exclude
    type: object
  Scope:
    additionalProperties: false
    description: In place of a target sheet, take the targets from a labelled library of domains.
    properties:
      labels: {description: 'A table with the columns id, sccs and perhaps split.', type: string}
      queries:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
        description: A table of id and set. By default every domain with relatives.
      split:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
        description: Take the queries of this split alone.
      sets:
        default: [hard, very_hard, sensitivity]
        items:
          enum: [hard, very_hard, sensitivity, fold_absent, decoys, pairs]
          type: string
        minItems: 1
        type: array
      pairs: {default: 300, description: How many pairs of remote relatives to align., minimum: 1, type: integer}
    required: [labels]
    title: Scope
    type: object
  SharedSteps:
    additionalProperties: false
    description: 'The same for what serves every size: optimiser steps, and queries for the confidence and the builder.'
    properties:
      chains: {default: 3000, description: The most training chains that are used. 650M's embedding of one takes 4 MB on average.,
        minimum: 1, type: integer}
      disorder: {default: 2000, minimum: 1, type: integer}
      second_pass: {default: 3600, minimum: 1, type: integer}
      confidence: {default: 130, minimum: 1, type: integer}
      term_weights: {default: 60, minimum: 1, type: integer}
    title: SharedSteps
    type: object
  Steps:
    additionalProperties: false
    description: 'How long each size''s networks are trained: optimiser steps, domains for the judge, and pairs for TreeCRF.'
    properties:
      vectors: {minimum: 1, type: integer}
      pairs: {minimum: 1, type: integer}
      chain_vectors: {default: 700, minimum: 1, type: integer}
      chain_pairs: {default: 3000, description: 'With `chain_vectors`: the further steps on whole chains, after those on cut
          domains.', minimum: 1, type: integer}
      judge: {minimum: 1, type: integer}
      treecrf: {default: 300, minimum: 1, type: integer}
    required: [vectors, pairs, judge]
    title: Steps
    type: object
  TargetSet:
    additionalProperties: false
    description: One of a run's benchmarks. It needs `targets`, `pairs` or `draw`, and takes the first of those that it has.
    properties:
      targets:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
        description: A target sheet.
      pairs:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
        description: A table of queries and templates with reference alignments.
      draw:
        anyOf:
        - {$ref: '#/$defs/Draw'}
        - {type: 'null'}
        default: null
      sequences:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
        description: Like the next two, as the config's key of this name, which is the default.
      natives:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
      inputs:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
      exclude:
        $ref: '#/$defs/Exclude'
        default: {list: null, max_identity: 0.3, blast_evalue: null, before: null, keep_undated: false}
        description: Changes to the config's `exclude`.
      tables:
        default: [1, 2, 3]
        description: Those that show it. Ablations run only on the benchmarks of table 2.
        items:
          enum: [1, 2, 3]
          type: integer
        type: array
    title: TargetSet
    type: object
  Training:
    additionalProperties: false
    description: For the `weights` target. Refitting TreeCRF needs only `data` and `labels`.
    properties:
      data: {description: 'A folder of SCOPe domains, with pdb/ and features/.', type: string}
      labels: {description: 'Their table, with the columns id, sccs and split.', type: string}
      chains:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
        description: A folder of whole chains, with pdb/ and features/.
      chain_split:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
        description: Their table, with the columns id, split and cluster.
      chain_domains:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
        description: Their CATH domains, with the columns id, chain, segments, cath, coverage and complete.
      sequences:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
        description: A FASTA file of full-length proteins, many with disordered regions.
      refit_treecrf: {default: false, description: Fit TreeCRF in this run in place of using its shipped weights., type: boolean}
      steps:
        additionalProperties: {$ref: '#/$defs/Steps'}
        default:
          650M: {chain_pairs: 3000, chain_vectors: 700, judge: 700, pairs: 11000, treecrf: 300, vectors: 1500}
          35M: {chain_pairs: 2000, chain_vectors: 300, judge: 300, pairs: 1200, treecrf: 300, vectors: 600}
        description: By language model size. The first trains the template network, which the others share.
        type: object
      shared_steps:
        $ref: '#/$defs/SharedSteps'
        default: {chains: 3000, disorder: 2000, second_pass: 3600, confidence: 130, term_weights: 60}
    required: [data, labels]
    title: Training
    type: object
  VariantEntry:
    additionalProperties: false
    description: One of our methods with some settings; or another program, or a folder of its alignments or models.
    properties:
      method: {default: discover, type: string}
      settings:
        additionalProperties: true
        anyOf:
        - properties:
            vectors: {const: learned, default: learned, title: Vectors, type: string}
            neighbourhood: {default: false, description: Whether a pair's score includes those of its neighbours on the diagonal
                (Eq 4)., title: Neighbourhood, type: boolean}
            shortlist: {default: 200, description: How many templates reach stage 2., maximum: 100000, minimum: 1, title: Shortlist,
              type: integer}
            group_copies: {default: true, description: 'Whether identical and nearly identical templates are searched as one,
                which lists the others.', title: Group Copies, type: boolean}
            similar: {default: 40, description: How many of the templates that the sequence alone finds reach stage 2 as well.,
              maximum: 100000, minimum: 0, title: Similar, type: integer}
            prefilter: {default: 0.04, description: The share of a large library that passes the prefilter. `off` scores every
                template., maximum: 1, minimum: 0, title: Prefilter, type: number}
            pair_score: {const: log-odds, default: log-odds, title: Pair Score, type: string}
            distance: {default: 1.0, description: Scales the term in predicted distances., maximum: 10, minimum: 0, title: Distance,
              type: number}
            orientation: {default: 1.0, description: Scales the term in predicted orientations., maximum: 10, minimum: 0,
              title: Orientation, type: number}
            superposition: {default: 1.0, description: How much nearness to the superposed sketch counts in the final alignment.,
              maximum: 10, minimum: 0, title: Superposition, type: number}
            iterations: {default: 2, maximum: 100, minimum: 1, title: Iterations, type: integer}
            finalists: {default: 24, description: 'So many of the shortlist are always aligned, and the others only while
                they can change the answer.', maximum: 100000, minimum: 1, title: Finalists, type: integer}
            ranking:
              default: learned
              description: Order and weigh templates by the hit classifier; or order them by Eq 1, and build from the first
                alone.
              enum: [learned, z]
              title: Ranking
              type: string
            probabilities: {default: true, description: 'Whether hits get a probability, an E-value, an expected TM-score
                and reliabilities.', title: Probabilities, type: boolean}
            domains: {default: true, description: 'Whether to cut the query into domains, and search each.', title: Domains,
              type: boolean}
            supplied: {default: 0.3, description: The share that a user's own file takes of the matching prediction., maximum: 1,
              minimum: 0, title: Supplied, type: number}
          title: discover
        - properties:
            vectors: {const: profile, default: profile, title: Vectors, type: string}
            neighbourhood: {default: true, description: Whether a pair's score includes those of its neighbours on the diagonal
                (Eq 4)., title: Neighbourhood, type: boolean}
            shortlist: {default: 50, description: How many templates reach stage 2., maximum: 100000, minimum: 1, title: Shortlist,
              type: integer}
            group_copies: {default: true, description: 'Whether identical and nearly identical templates are searched as one,
                which lists the others.', title: Group Copies, type: boolean}
            similar: {default: 0, description: How many of the templates that the sequence alone finds reach stage 2 as well.,
              maximum: 100000, minimum: 0, title: Similar, type: integer}
            profile: {default: 1.0, maximum: 10, minimum: 0, title: Profile, type: number}
            secondary: {default: 0.66, maximum: 10, minimum: 0, title: Secondary, type: number}
            structure_profile: {default: 0.39, maximum: 10, minimum: 0, title: Structure Profile, type: number}
            accessibility: {default: 1.6, maximum: 10, minimum: 0, title: Accessibility, type: number}
            phi: {default: 0.19, maximum: 10, minimum: 0, title: Phi, type: number}
            psi: {default: 0.19, maximum: 10, minimum: 0, title: Psi, type: number}
            hydrophobic: {default: 0.31, maximum: 10, minimum: 0, title: Hydrophobic, type: number}
            shift: {default: 0.99, maximum: 10, minimum: -10, title: Shift, type: number}
            gap_open: {default: 7.01, maximum: 100, minimum: 0, title: Gap Open, type: number}
            gap_extend: {default: 0.55, maximum: 10, minimum: 0, title: Gap Extend, type: number}
            pair_score: {const: eq6, default: eq6, title: Pair Score, type: string}
            distance: {default: 1.0, description: Scales the term in predicted distances., maximum: 10, minimum: 0, title: Distance,
              type: number}
            orientation: {default: 1.0, description: Scales the term in predicted orientations., maximum: 10, minimum: 0,
              title: Orientation, type: number}
            iterations: {default: 20, maximum: 100, minimum: 1, title: Iterations, type: integer}
            ranking:
              default: z
              description: Order and weigh templates by the hit classifier; or order them by Eq 1, and build from the first
                alone.
              enum: [learned, z]
              title: Ranking
              type: string
            probabilities: {default: true, description: 'Whether hits get a probability, an E-value, an expected TM-score
                and reliabilities.', title: Probabilities, type: boolean}
            domains: {default: false, description: 'Whether to cut the query into domains, and search each.', title: Domains,
              type: boolean}
            supplied: {default: 1.0, description: The share that a user's own file takes of the matching prediction., maximum: 1,
              minimum: 0, title: Supplied, type: number}
          title: paper
        - properties:
            vectors: {const: learned, default: learned, title: Vectors, type: string}
            neighbourhood: {default: false, description: Whether a pair's score includes those of its neighbours on the diagonal
                (Eq 4)., title: Neighbourhood, type: boolean}
            shortlist: {default: 50, description: How many templates reach stage 2., maximum: 100000, minimum: 1, title: Shortlist,
              type: integer}
            group_copies: {default: true, description: 'Whether identical and nearly identical templates are searched as one,
                which lists the others.', title: Group Copies, type: boolean}
            similar: {default: 40, description: How many of the templates that the sequence alone finds reach stage 2 as well.,
              maximum: 100000, minimum: 0, title: Similar, type: integer}
            prefilter: {default: 0.04, description: The share of a large library that passes the prefilter. `off` scores every
                template., maximum: 1, minimum: 0, title: Prefilter, type: number}
            pair_score: {const: treecrf, default: treecrf, title: Pair Score, type: string}
            distance: {default: 1.0, description: Scales the term in predicted distances., maximum: 10, minimum: 0, title: Distance,
              type: number}
            band: {default: 64, description: How many states each template position keeps., maximum: 512, minimum: 8, title: Band,
              type: integer}
            decoding:
              default: posterior
              description: The alignment of maximum expected accuracy, or Tree-Viterbi's.
              enum: [posterior, viterbi]
              title: Decoding
              type: string
            ranking:
              default: learned
              description: Order and weigh templates by the hit classifier; or order them by Eq 1, and build from the first
                alone.
              enum: [learned, z]
              title: Ranking
              type: string
            probabilities: {default: true, description: 'Whether hits get a probability, an E-value, an expected TM-score
                and reliabilities.', title: Probabilities, type: boolean}
            domains: {default: true, description: 'Whether to cut the query into domains, and search each.', title: Domains,
              type: boolean}
            supplied: {default: 0.3, description: The share that a user's own file takes of the matching prediction., maximum: 1,
              minimum: 0, title: Supplied, type: number}
          title: treecrf
        default: {}
        description: Changes to the method's settings. A weight can also be `on` or `off`.
        type: object
      builder:
        default: builtin
        enum: [builtin, modeller]
        type: string
      protocol:
        default: predicted
        enum: [predicted, template]
        type: string
      max_templates: {default: 5, description: 'With 0 nothing is searched, and the model comes from the prediction alone.',
        minimum: 0, type: integer}
      seed: {default: 0, minimum: 0, type: integer}
      baseline:
        anyOf:
        - enum: [hhsearch, mmseqs, oracle]
          type: string
        - {type: 'null'}
        default: null
      alignments:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
        description: A folder of another method's two-row aligned FASTA files.
      models:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
        description: A folder of another method's models.
      subsets:
        default: []
        description: Run on these subsets or benchmarks alone.
        items: {type: string}
        type: array
      if_installed: {default: false, description: 'Leave the variant out, with a notice, if its baseline''s program is not
          installed.', type: boolean}
      against: {default: '', description: 'The variant that it is tested against. By default its parent, or else the config''s
          `reference`.', type: string}
      ablation_of: {default: '', description: The variant that this one changes and is compared with., type: string}
    title: VariantEntry
    type: object
additionalProperties: false
description: The pipeline's config. Paths are relative to the working directory.
properties:
  results: {default: results, description: The folder that everything is written to., type: string}
  language_model: {default: 650M, description: '650M, 35M, a Hugging Face name or a folder.', type: string}
  weights:
    anyOf:
    - {type: string}
    - {type: 'null'}
    default: null
    description: A folder of retrained weights. By default the shipped ones.
  device:
    default: auto
    description: Where the networks run. By default on a GPU if there is one.
    enum: [auto, cpu, cuda]
    type: string
  shards:
    anyOf:
    - {minimum: 1, type: integer}
    - {type: 'null'}
    default: null
    description: The jobs of each stage. By default two for every 120 targets.
  threads:
    anyOf:
    - {minimum: 1, type: integer}
    - {type: 'null'}
    default: null
    description: Of each job. By default the cores over the shards.
  benchmarks:
    default: {}
    description: Several sets of targets, by name. Without these, `targets` or `scope`, the run is that of embedded.yaml.
    patternProperties:
      ^[A-Za-z0-9][A-Za-z0-9_-]*$: {$ref: '#/$defs/TargetSet'}
    type: object
  most_targets:
    anyOf:
    - {minimum: 1, type: integer}
    - {type: 'null'}
    default: null
    description: Take no more than this from each benchmark, at random with a fixed seed.
  targets:
    anyOf:
    - {type: string}
    - {type: 'null'}
    default: null
    description: The sheet of a run that has one benchmark.
  sequences:
    anyOf:
    - {type: string}
    - {type: 'null'}
    default: null
    description: A FASTA file for the targets whose rows have no sequence.
  natives:
    anyOf:
    - {type: string}
    - {type: 'null'}
    default: null
    description: A folder of structures named after the targets whose rows name none.
  inputs:
    anyOf:
    - {type: string}
    - {type: 'null'}
    default: null
    description: A folder of alignments, other files or query folders, named after the targets.
  downloads:
    anyOf:
    - {type: string}
    - {type: 'null'}
    default: null
    description: Where natives from the PDB are kept. By default under the results.
  scope:
    anyOf:
    - {$ref: '#/$defs/Scope'}
    - {type: 'null'}
    default: null
  templates:
    default: []
    description: Structure files, and folders and archives of them. By default the starter library.
    items: {type: string}
    type: array
  library:
    anyOf:
    - {type: string}
    - {type: 'null'}
    default: null
    description: A library that is built already. It goes before templates.
  download:
    anyOf:
    - {$ref: '#/$defs/Download'}
    - {type: 'null'}
    default: null
    description: A library to download, if there is neither `library` nor `templates`.
  library_shards: {default: 1, description: 'Build the library of `templates` in so many jobs, and merge them.', minimum: 1,
    type: integer}
  library_parts: {default: 1, description: 'Split stage 1 into so many jobs, by template.', minimum: 1, type: integer}
  profiles:
    anyOf:
    - {type: string}
    - {type: 'null'}
    default: null
    description: A folder of real profiles for HHsearch, named after the proteins.
  index_profiles: {default: false, description: Whether our library takes the templates' profiles from there too., type: boolean}
  exclude:
    $ref: '#/$defs/Exclude'
    default: {list: null, max_identity: 0.3, blast_evalue: null, before: null, keep_undated: false}
  variants:
    default: {}
    description: What to compare, by name. By default discover and paper; with `benchmarks`, methods.yaml and ablations.yaml.
    patternProperties:
      ^[A-Za-z0-9][A-Za-z0-9_-]*$: {$ref: '#/$defs/VariantEntry'}
    type: object
  defaults:
    $ref: '#/$defs/VariantEntry'
    default:
      method: discover
      settings: {}
      builder: builtin
      protocol: predicted
      max_templates: 5
      seed: 0
      baseline: null
      alignments: null
      models: null
      subsets: []
      if_installed: false
      against: ''
      ablation_of: ''
    description: What every variant has, unless it says otherwise.
  only:
    default: []
    description: Run these variants alone.
    items: {type: string}
    type: array
  reference:
    anyOf:
    - {type: string}
    - {type: 'null'}
    default: null
    description: The variant that the methods are tested against. By default the first.
  claims:
    additionalProperties:
      patternProperties:
        ^[A-Za-z0-9][A-Za-z0-9_-]*$:
          items: {pattern: '^[A-Za-z0-9][A-Za-z0-9_-]*$', type: string}
          type: array
      type: object
    default: {}
    description: 'For each claim: the variants that it says are better, each with those that it should beat.'
    type: object
  training:
    anyOf:
    - {$ref: '#/$defs/Training'}
    - {type: 'null'}
    default: null
title: Config
type: object
