#!/bin/bash
# Mine on one node. Near its time limit the job requeues itself, and the mine resumes.
#
#   sbatch --cpus-per-task=32 --mem=64G mine.sbatch STORE INPUT... --min-support S [OPTION]...
#
#SBATCH --job-name=parspade-mine
#SBATCH --output=parspade-%j.log
#SBATCH --open-mode=append
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=2
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@60
set -euo pipefail

store=${1:?Usage: sbatch mine.sbatch STORE INPUT... --min-support S}
shift
restarts=${SLURM_RESTART_COUNT:-0}

# A requeued job must tell a store that it finished from an older one that it is to --overwrite.
created() { parspade info -- "$store" 2>/dev/null | grep '^created' || true; }
before=parspade-$SLURM_JOB_ID.before
if ((restarts == 0)) || [[ ! -e $before ]]; then
    created >"$before"
elif now=$(created) && [[ $now && $now != "$(<"$before")" ]]; then
    echo "The store is complete already."
    exit 0
fi

# Indexing can't resume, so a job whose limit is too short for that must not come back for ever.
trap '((restarts < 20)) && scontrol requeue "$SLURM_JOB_ID"; wait "$mine"' USR1
# In the background, as bash runs no trap while a command is in the foreground.
parspade mine --output "$store" "$@" &
mine=$!
wait "$mine"
