$schema: "https://json-schema.org/draft/2020-12/schema"
description: The pipeline's config. Paths are relative to the working directory.
type: object
additionalProperties: false
required: [results, language_model]
properties:
  results: { type: string, description: The folder that everything is written to. }
  language_model: { type: string, description: "650M, 35M, a Hugging Face name or a folder." }
  weights: { type: string, description: A folder of retrained weights. By default the shipped ones. }
  shards: { type: integer, minimum: 1, description: The jobs of each stage. By default two for every 120 targets. }
  threads: { type: integer, minimum: 1, description: Of each job. By default the cores over the shards. }

  targets: { type: string, description: "The target sheet: see targets.schema.yaml. By default the bundled one." }
  sequences: { type: string, description: A FASTA file for the targets whose rows have no sequence. }
  natives: { type: string, description: A folder of structures named after the targets whose rows name none. }
  inputs: { type: string, description: "A folder of alignments, other files or query folders, named after the targets." }
  downloads: { type: string, description: Where natives from the PDB are kept. By default under the results. }
  scope:
    description: In place of a target sheet, take the targets from a labelled library of domains.
    type: object
    additionalProperties: false
    required: [labels]
    properties:
      labels: { type: string, description: "A table with the columns id, sccs and perhaps split." }
      queries: { type: [string, "null"], description: "A table of id and set. By default every domain with relatives." }
      split: { type: [string, "null"], description: Take the queries of this split alone. }
      sets:
        type: array
        minItems: 1
        items: { enum: [hard, very_hard, sensitivity, fold_absent, decoys, pairs] }
      pairs: { type: integer, minimum: 1, description: How many pairs of remote relatives to align. By default 300. }

  templates:
    description: Structure files, and folders and archives of them. By default the starter library.
    type: array
    minItems: 1
    items: { type: string }
  library: { type: string, description: A library that is built already. It goes before templates. }
  library_parts: { type: integer, minimum: 1, description: "Split stage 1 into so many jobs, by template." }
  profiles: { type: [string, "null"], description: "A folder of real profiles for HHsearch, named after the proteins." }
  index_profiles: { type: boolean, description: Whether our library takes the templates' profiles from there too. }
  exclude:
    type: object
    additionalProperties: false
    properties:
      list: { type: string, description: "As for discover thread --exclude." }
      max_identity: { type: number, minimum: 0, maximum: 1 }
      blast_evalue: { type: [number, "null"], exclusiveMinimum: 0 }
      before: { description: "A date such as 2018-12-08, quoted or not." }
      keep_undated: { type: boolean }

  variants:
    description: What to compare, by name. By default discover and paper.
    type: object
    minProperties: 1
    propertyNames: { pattern: "^[A-Za-z0-9][A-Za-z0-9_-]*$" }
    additionalProperties: &variant
      type: object
      additionalProperties: false
      properties:
        method: { type: string }
        settings: { type: object }
        builder: { enum: [builtin, modeller] }
        protocol: { enum: [predicted, template] }
        max_templates: { type: integer, minimum: 1 }
        seed: { type: integer, minimum: 0 }
        baseline: { enum: [hhsearch, mmseqs, oracle] }
        alignments: { type: string, description: A folder of another method's two-row aligned FASTA files. }
        models: { type: string, description: A folder of another method's models. }
        subsets: { type: array, items: { type: string }, description: Run on these subsets alone. }
        ablation_of: { type: string, description: The variant that this one changes and is compared with. }
  defaults: *variant
  only: { type: array, minItems: 1, items: { type: string }, description: Run these variants alone. }
  reference: { type: string, description: The variant that the methods are tested against. By default the first. }

  training:
    description: For the `weights` target, and for refitting TreeCRF.
    type: object
    additionalProperties: false
    required: [data, labels]
    properties:
      data: { type: string, description: "A folder with pdb/ and features/." }
      labels: { type: string, description: "A table with the columns id, sccs and split." }
      refit_treecrf: { type: boolean, description: Fit TreeCRF in this run in place of using its shipped weights. }
      steps:
        description: By language model size. 650M trains the template network, which the others share.
        type: object
        additionalProperties:
          type: object
          additionalProperties: false
          required: [vectors, pairs, judge]
          properties:
            vectors: { type: integer, minimum: 1 }
            pairs: { type: integer, minimum: 1 }
            judge: { type: integer, minimum: 1 }
            treecrf: { type: integer, minimum: 1 }
