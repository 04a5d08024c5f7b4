#!/bin/bash
# Mine on several nodes, through a Dask cluster that lasts as long as the job and admits no one else.
# All nodes must see STORE and the folder that the job is submitted from. It requeues like mine.sbatch.
#
#   sbatch --nodes=4 --cpus-per-task=32 mine-dask.sbatch STORE INPUT... --min-support S [OPTION]...
#
#SBATCH --job-name=parspade-mine-dask
#SBATCH --output=parspade-%j.log
#SBATCH --open-mode=append
#SBATCH --nodes=1-2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@60
set -euo pipefail

store=${1:?Usage: sbatch mine-dask.sbatch STORE INPUT... --min-support S}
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

# Whoever can connect to Dask can run code as you. So all sides must show a key that only you can read.
private=$(mktemp -d "$PWD/.parspade-dask-XXXXXXXX")
clean_up() {
    echo "Stopping the Dask cluster, which Slurm reports as a cancelled step." >&2
    rm -f "$private/key.pem"
    kill $(jobs -p) 2>/dev/null || true
    wait
    rm -rf "$private"
}
trap clean_up EXIT
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 365 -subj /CN=parspade \
    -keyout "$private/key.pem" -out "$private/cert.pem"
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True
export DASK_DISTRIBUTED__COMM__TLS__CA_FILE=$private/cert.pem
for role in SCHEDULER WORKER CLIENT; do
    export "DASK_DISTRIBUTED__COMM__TLS__${role}__CERT=$private/cert.pem"
    export "DASK_DISTRIBUTED__COMM__TLS__${role}__KEY=$private/key.pem"
done
# Dask opens an HTTP port even with no dashboard. Leave it without pages, and on loopback.
export DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES='[]' DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'
# Dask's profiler and clock wake every process up to a hundred times a second.
export DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED=False DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL=1s
export DASK_LOGGING__DISTRIBUTED=warning DASK_TEMPORARY_DIRECTORY=$private
common=(--protocol tls --scheduler-file "$private/scheduler.json" --no-dashboard --dashboard-address 127.0.0.1:0)

# Each node listens only at the address by which Slurm reaches it.
node_address() { sinfo --all --noheader --Node --nodes "$SLURMD_NODENAME" --format %o | sort -u; }
export -f node_address
dask scheduler "${common[@]}" --host "$(node_address)" --port 0 &
# No Dask memory limit: it counts the mapped idlists against each worker, and would kill healthy ones.
srun --quiet --cpus-per-task "$SLURM_CPUS_PER_TASK" bash -c 'exec dask worker --host "$(node_address)" "$@"' - \
    "${common[@]}" --nworkers "$SLURM_CPUS_PER_TASK" --nthreads 1 --memory-limit 0 &

# Indexing can't resume, so a job whose limit is too short for that must not come back for ever.
trap '((restarts < 20)) && scontrol requeue "$SLURM_JOB_ID"; wait "$mine"' USR1
parspade mine --output "$store" --scheduler-file "$private/scheduler.json" "$@" &
mine=$!

# Whichever ends first: the mine would wait for ever for workers that failed to start.
status=0
wait -n || status=$?
if kill -0 "$mine" 2>/dev/null; then
    echo "The Dask cluster ended before the mine. Submit the job again to resume." >&2
    exit 1
fi
exit "$status"
