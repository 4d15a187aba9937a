# snakemake --profile profiles/slurm --default-resources slurm_account=ACCOUNT slurm_partition=PARTITION
# Each rule states its memory and time, and a retry doubles both. Downloads run on the node that you start from.
executor: slurm
jobs: 100
cores: 32
local-cores: 2
retries: 2
keep-going: true
latency-wait: 60
