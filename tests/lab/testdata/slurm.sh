#!/usr/bin/env bash
# slurm.sh FOLDER NODE CPUS MIB: runs a real Slurm of one node, with its state in FOLDER, until standard input is closed.
# Start it as root in a network and a mount namespace of its own. It prints "ready" once the node is idle.
set -euo pipefail
dir=$1 node=$2 cpus=$3 mib=$4 host=${HOSTNAME%%.*} pids=()
export LC_ALL=C PATH=$PATH:/usr/sbin:/sbin SLURM_CONF=$dir/slurm.conf

await() {
	local end=$((SECONDS + 90))
	until "$@" &>/dev/null; do
		((SECONDS < end)) || { echo "gave up on: $*" >&2 && tail -n 5 "$dir"/*.log >&2 && return 1; }
		sleep 0.1
	done
}
start() {
	"$@" &>"$1.log" </dev/null &
	pids=($! "${pids[@]}")
}
idle() { [[ $(sinfo -h -o %t) == idle ]]; }
empty() { [[ -z $(squeue -h) ]]; }
stop() {
	set +e
	[[ -z ${ready:-} ]] || { scancel --user root && await empty; }
	for pid in "${pids[@]}"; do kill "$pid" && wait "$pid"; done
}
trap stop EXIT

cd "$dir"
mkdir state spool
mount -t tmpfs -o mode=755 tmpfs /run
ip link set lo up
ip addr add 127.0.0.2/8 dev lo # getaddrinfo wants an address besides 127.0.0.1
cat >slurm.conf <<CONF
ClusterName=weft
SlurmctldHost=$host(127.0.0.1)
AuthInfo=socket=/run/munge.sock
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmdParameters=config_overrides
MailProg=/bin/true
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePass=/run/munge.sock
AccountingStoreFlags=job_comment
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
DependencyParameters=kill_invalid_depend
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerNode=1024
MinJobAge=600
NodeName=$node NodeHostname=$host NodeAddr=127.0.0.1 CPUs=$cpus RealMemory=$mib
PartitionName=regular Nodes=$node Default=YES State=UP
CONF
install -m 600 /dev/stdin slurmdbd.conf <<CONF
AuthInfo=socket=/run/munge.sock
DbdHost=localhost
DbdAddr=127.0.0.1
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
CONF

mungekey -c -k munge.key
start munged -F --force --key-file "$dir/munge.key" --socket /run/munge.sock --pid-file /run/munge.pid --seed-file /run/munge.seed
mkdir /run/db
start mariadbd --no-defaults --user=root --datadir=/run/db --socket=/run/db.sock --bind-address=127.0.0.1 --skip-grant-tables
await test -S /run/munge.sock -a -S /run/db.sock
start slurmdbd -D
await sacctmgr -n list cluster
start slurmctld -D -c
start slurmd -D -N "$node"
await idle
ready=1
echo ready
cat >/dev/null
