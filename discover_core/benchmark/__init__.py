"""What the Snakemake pipeline runs.

`config` checks the config, `variants`, `targets` and `drawing` say what is compared and on what, and `plan` splits
that into jobs. Each rule calls the function of its name in `jobs`, which loads earlier stages' files (`store`), calls
one stage and saves. `baselines` runs other programs. `evaluate` compares all with the natives, `scores` gathers its
records, and `tables` and `figures` show them.
"""
