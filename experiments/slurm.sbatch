#!/bin/bash
# One shard of a sweep for each task of an array. Submit it from the checkout:
#   sbatch --array=0-7 experiments/slurm.sbatch experiments/ldg_tables.yaml --workdir=runs/tables
#SBATCH --job-name=ldg-sweep
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=4:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@180

shard=$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN))/${SLURM_ARRAY_TASK_COUNT:-1}
out_of_time=

# A trap does not run while a command is in the foreground.
"${LDG:-.venv/bin/ldg}" sweep "$@" --shard="$shard" &
sweep=$!
trap 'out_of_time=yes; kill -TERM "$sweep"' USR1
trap 'kill -TERM "$sweep"' TERM

# A signal ends `wait` at once, and the sweep then still has to save.
while kill -0 "$sweep" 2>/dev/null; do wait "$sweep"; done
wait "$sweep"
status=$?

# Slurm requeues a preempted job by itself, but not one that reaches its time limit.
if [[ $out_of_time && $status == 143 ]]; then
    scontrol requeue "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"
fi
exit "$status"
