# snakemake --profile profiles/local
# Set mem_mb to what the machine can spare, and jobs wait rather than run out of memory.
cores: all
resources:
  mem_mb: 14000
retries: 1
keep-going: true
