#!/bin/bash
# Run the job scripts under a real two-node Slurm, started for the purpose, and check their results.
#
# Needs root, Debian's slurmctld, slurmd and slurm-client, iproute2, procps, openssl, and parspade with its
# extras `cluster` and `plot` on the PATH. It takes a few minutes.
set -euo pipefail

# This Slurm authenticates no one, so it gets a network of its own, which leads only to the second node's.
if [[ ${1:-} != --isolated ]]; then
    exec unshare --net bash "$0" --isolated
fi
ip link set lo up
unshare --net sleep infinity &
second=$!
while [[ $(readlink /proc/$second/ns/net) == "$(readlink /proc/$$/ns/net)" ]]; do sleep 0.1; done
ip link add one type veth peer name two netns $second
ip address add 192.0.2.1/24 dev one && ip link set one up
nsenter --net --target $second sh -c 'ip link set lo up; ip address add 192.0.2.2/24 dev two; ip link set two up'

scripts=$(cd "$(dirname "$0")" && pwd)
root=$(mktemp -d)
export SLURM_CONF=$root/slurm.conf

stop_slurm() {
    local status=$?
    ((status == 0)) || tail -n 25 "$root"/*.log "$root"/*/parspade-*.log || true
    scancel --user root || true
    for _ in {1..40}; do [[ $(squeue --noheader) ]] && sleep 1 || break; done
    kill $(jobs -p) || true
    wait
    rm -rf "$root"
}
trap stop_slurm EXIT

start_slurm() {
    mkdir "$root/state" "$root"/spool-{one,two}
    cat >"$SLURM_CONF" <<EOF
ClusterName=check
SlurmctldHost=$(hostname -s)(192.0.2.1)
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
# A requeued job can start again only once its old credential has expired.
AuthInfo=cred_expire=5
StateSaveLocation=$root/state
SlurmdSpoolDir=$root/spool-%n
SlurmctldPidFile=$root/slurmctld.pid
SlurmdPidFile=$root/slurmd-%n.pid
NodeName=one NodeHostname=$(hostname -s) NodeAddr=192.0.2.1 CPUs=2 RealMemory=4000
NodeName=two NodeAddr=192.0.2.2 CPUs=2 RealMemory=4000
PartitionName=all Nodes=one,two Default=YES State=UP
EOF
    slurmctld -D >"$root/slurmctld.log" 2>&1 &
    slurmd -D -N one >"$root/slurmd-one.log" 2>&1 &
    nsenter --net --target $second slurmd -D -N two >"$root/slurmd-two.log" 2>&1 &
    await nodes_are_idle
}

check() {
    if "${@:2}"; then echo "ok: $1"; else echo "FAILED: $1" && exit 1; fi
}
await() {
    local deadline=$((SECONDS + 600))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "FAILED: waited in vain for $*" && exit 1; }
        sleep 0.2
    done
}
nodes_are_idle() { [[ $(sinfo --noheader --format %t) == idle ]]; }
submit() { job=$(sbatch --parsable "$@"); }
state() { squeue --noheader --states all --jobs "$job" --format %T; }
has_ended() { [[ $(state) =~ COMPLETED|FAILED|CANCELLED|TIMEOUT ]]; }
ends_as() { await has_ended && [[ $(state) == "$1" ]]; }
logged() { grep -qs -- "$1" "parspade-$job.log"; }
exists() { compgen -G "$1" >/dev/null; }
is_gone() { ! exists "$1"; }
patterns() { parspade query "$1" --format csv | cksum; }
same_patterns() { local first && first=$(patterns "$1") && [[ $first == "$(patterns "$2")" ]]; }
kill_a_busy_worker_on_the_second_node() {
    for process in $(pgrep --ns $second --nslist net python); do
        grep -qs idlists "/proc/$process/maps" && kill -KILL "$process" && return
    done
    return 1
}

# Every port of the job is on the node's address, and either wants a certificate or is HTTP with no pages.
dask_admits_no_one() {
    python - <<'EOF'
import http.client, ssl, psutil

anonymous = ssl.create_default_context()
anonymous.check_hostname, anonymous.verify_mode = False, ssl.CERT_NONE
refused = 0
for port in psutil.net_connections("tcp"):
    if port.status != "LISTEN" or not port.pid or psutil.Process(port.pid).name().startswith(("slurm", "srun")):
        continue
    assert port.laddr.ip in ("127.0.0.1", "192.0.2.1"), port
    try:
        for page in ("/health", "/metrics", "/json/identity.json", "/info/main/workers.html"):
            plain = http.client.HTTPConnection(*port.laddr, timeout=30)
            plain.request("GET", page)
            assert plain.getresponse().status == 404, (port, page)
    except (ConnectionError, http.client.HTTPException):
        secure = http.client.HTTPSConnection(*port.laddr, timeout=30, context=anonymous)
        try:
            secure.connect()
            assert not secure.sock.recv(1), port  # Dask greets whom it admits
        except (ssl.SSLError, ConnectionError):
            pass
        refused += 1
assert refused >= 3, "expected a scheduler and its workers"
EOF
}

start_slurm
mkdir "$root/a project" && cd "$root/a project"
mkdir "the inbox"
parspade generate --customers 600000 -o "a log.parquet" --increment "a night.parquet"
long=("a log.parquet" --min-support 0.02%) # a search of many seconds: it is interrupted, and wants workers after that
short=("a log.parquet" --min-support 1%)
parspade mine "${long[@]}" -o expected
parspade mine "${short[@]}" "a night.parquet" -o expected-updated

submit --cpus-per-task=1 "$scripts/mine.sbatch" "one cpu" "${long[@]}" --json
check "a one-CPU mine completes" ends_as COMPLETED
check "it uses one worker" logged '"jobs": 1, "workers": 1,'
check "it finds the expected patterns" same_patterns expected "one cpu"
scontrol requeue "$job"
check "requeued when complete, it succeeds" ends_as COMPLETED
check "it doesn't mine again" logged "complete already"
submit "$scripts/mine.sbatch" "one cpu" "${short[@]}"
check "another job refuses to replace that store" ends_as FAILED

parspade mine "${short[@]}" -o "a store"
submit "$scripts/mine.sbatch" "a store" "${long[@]}" --overwrite --json
await exists "a store/unfinished/part-*"
scancel --batch --signal USR1 "$job" # what Slurm sends near the time limit
check "a mine that is requeued midway completes" ends_as COMPLETED
check "it resumes, on two workers" logged '"workers": 2,.*"resumed": true'
check "it replaces the older store" same_patterns expected "a store"

submit --nodes=2 "$scripts/mine-dask.sbatch" "on two nodes" "${long[@]}" --json
await exists ".on two nodes.unfinished/unfinished/part-*"
await kill_a_busy_worker_on_the_second_node
check "a mine on two nodes that loses a worker midway completes" ends_as COMPLETED
check "it uses the workers of both" logged '"workers": 4,'
check "it finds the expected patterns" same_patterns expected "on two nodes"

submit --nodes=1 "$scripts/mine-dask.sbatch" "on dask" "${long[@]}" --json
await exists ".on dask.unfinished/unfinished/part-*"
check "Dask's key is private" test "$(stat --format %a .parspade-dask-*)" = 700
check "Dask admits no one without it" dask_admits_no_one
scancel --batch --signal USR1 "$job"
check "a mine on Dask that is requeued midway completes" ends_as COMPLETED
check "it resumes, on two workers" logged '"workers": 2,.*"resumed": true'
check "it finds the expected patterns" same_patterns expected "on dask"
submit "$scripts/mine-dask.sbatch" "no store" "no such log.csv" --min-support 1%
check "a mine on Dask that fails, fails its job" ends_as FAILED
check "both jobs' keys are gone" is_gone ".parspade-dask-*"

parspade mine "${short[@]}" -o nightly
submit "$scripts/update.sbatch" nightly "the inbox"
check "an update with an empty inbox completes" ends_as COMPLETED
cp "a night.parquet" "the inbox"
for night in first second; do
    submit "$scripts/update.sbatch" nightly "the inbox"
    check "the $night night's update completes" ends_as COMPLETED
    check "it equals a fresh mine" same_patterns expected-updated nightly
done

submit "$scripts/scaling.sbatch" "a report" "${short[@]}" --jobs 1,2,8 --repeats 1
check "a sweep completes" ends_as COMPLETED
check "it measures two cores" grep -q '^mine,2,measured,' "a report/scaling.csv"
check "it projects eight" grep -q '^mine,8,projected,' "a report/scaling.csv"
check "it draws the plot" test -s "a report/scaling.png"
echo "All checks passed."
