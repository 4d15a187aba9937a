$schema: "https://json-schema.org/draft/2020-12/schema"
description: A row of the target sheet. Paths are relative to the sheet.
type: object
additionalProperties: false
required: [target]
patternProperties:
  "^(note|comment|#|$)": { description: Columns for your own use. }
properties:
  target: { type: string, minLength: 1, description: A name that no other row has. }
  sequence: { type: string, description: "By default that of the authors' query folder, or else the native's." }
  native: { type: string, description: "FILE, FILE:CHAIN, a PDB id like 1ubq_A, or library:ID. By default the name." }
  subset: { type: string, description: "The subsets that it is in, split by commas." }
  inputs: { type: string, description: "An alignment or other file for it, or a query folder of the authors' program." }
  template: { type: string, description: "Align it to this template alone, and compare that with a reference." }
  query_row: { type: string, description: "The reference's gapped rows. By default it is TM-align's alignment." }
  template_row: { type: string }
