#!/usr/bin/env bash
# Runs the pipeline locally and through a one-node SLURM on loopback, and compares the tables.
# It also checks that each job uses the CPUs that it reserved.
# Needs Debian's slurm-wlm and munge, and pip install ".[slurm]". The daemons run as you, from a folder of their own.
#     benchmarks/slurm.sh [KEY=VALUE...]
# It threads two stand-ins by the default method, in a shard each. The arguments change that config.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
config=(--config targets=bundled:muster_stand_in.tsv most_targets=2 shards=2 "only=[discover]" language_model=35M "$@")
export PATH=$PATH:/usr/sbin SLURM_CONF=$work/slurm.conf
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$work"' EXIT
chmod 755 "$work"
mkdir "$work"/{bin,state,spool,local,cluster}

# Inside a job the executor plugin clears SLURM_CONF before it calls srun.
printf '#!/bin/sh\nSLURM_CONF=%s exec %s "$@"\n' "$SLURM_CONF" "$(command -v srun)" >"$work/bin/srun"
chmod +x "$work/bin/srun"
PATH=$work/bin:$PATH

cat >"$SLURM_CONF" <<END
ClusterName=loopback
SlurmctldHost=$(hostname -s)(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort=16817
SlurmdPort=16818
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MinJobAge=3600
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=$(free -m | awk '/Mem/ {print $2}')
PartitionName=main Nodes=ALL Default=YES
END

mungekey --create --keyfile="$work/munge.key"
munged --foreground --key-file="$work/munge.key" --socket="$work/munge.socket" --pid-file="$work/munge.pid" \
    --seed-file="$work/munge.seed" 2>"$work/munge.log" &
sleep 1
slurmctld -D >"$work/slurmctld.log" 2>&1 &
slurmd -D -N localhost >"$work/slurmd.log" 2>&1 &
for _ in $(seq 30); do
    [ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ] && break
    sleep 1
done
[ "$(sinfo --noheader --format=%t)" = idle ] || { tail "$work"/*.log; exit 1; }

# This SLURM keeps no accounts, so jobs are followed with squeue.
snakemake "${config[@]}" -s "$root/Snakefile" -d "$work/cluster" --profile "$root/profiles/slurm" --cores 4 \
    --slurm-no-account --slurm-status-command squeue --slurm-init-seconds-before-status-checks 3 \
    --seconds-between-status-checks 3 --slurm-keep-successful-logs --default-resources slurm_partition=main

# Each job must use the CPUs that it reserved, as far as this machine has them. Its log leaves out a count of 1.
while read -r job reserved; do
    log=$(find "$work/cluster/.snakemake/slurm_logs" -name "$job.log")
    used=$(sed -n 's/^ *threads: //p' "$log" | tail -1)
    [ "${used:-1}" = $((reserved < $(nproc --all) ? reserved : $(nproc --all))) ] ||
        { echo "Job $job reserved $reserved CPUs and used ${used:-1}" >&2; exit 1; }
done < <(squeue --noheader --states=CD --format='%i %C')

snakemake "${config[@]}" -s "$root/Snakefile" -d "$work/local" --profile "$root/profiles/local"
for path in scores.tsv summary.tsv tables; do
    diff -r "$work/local/results/$path" "$work/cluster/results/$path"
done
echo "The $(squeue --noheader --states=CD | wc -l) SLURM jobs, of $(squeue --noheader --states=CD --format=%C | sort -u | paste -sd/) CPUs, gave the local run's tables."
