$schema: "https://json-schema.org/draft/2020-12/schema"
description: The pipeline's config. Paths are relative to the working directory.
type: object
additionalProperties: false
required: [results, shards, language_model]
properties:
  results:
    description: The folder that everything is written to.
    type: string
  targets:
    description: A table with the columns target, sequence and native. By default the bundled sheet.
    type: string
  templates:
    description: Structure files and folders of them. By default the starter library.
    type: array
    minItems: 1
    items: { type: string }
  shards:
    description: How many jobs each stage is split into.
    type: integer
    minimum: 1
  language_model:
    description: 650M, 35M, a Hugging Face name or a folder.
    type: string
  weights:
    description: A folder of retrained weights. By default the shipped ones.
    type: string
  exclude:
    type: object
    additionalProperties: false
    properties:
      list: { type: string, description: "As for discover thread --exclude." }
      max_identity: { type: number, minimum: 0, maximum: 1 }
      before: { description: "A date such as 2018-12-08, quoted or not." }
      keep_undated: { type: boolean }
  variants:
    description: What to compare, by name. By default each method once.
    type: object
    minProperties: 1
    propertyNames: { pattern: "^[A-Za-z0-9][A-Za-z0-9_-]*$" }
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        method: { type: string }
        settings: { type: object }
        builder: { type: string }
        protocol: { type: string }
  training:
    description: Needed only by the `weights` target.
    type: object
    additionalProperties: false
    required: [data, labels]
    properties:
      data: { type: string, description: "A folder with pdb/ and features/." }
      labels: { type: string, description: "A table with the columns id, sccs and split." }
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
