# Runs a Slurm of one node, with its files in the directory $1, until it is killed.
set -eu
cd "$1"
mkdir -p controller node
head -c 128 /dev/urandom >munge.key
chmod 600 munge.key
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=$(hostname)
SlurmUser=root
AuthInfo=socket=$PWD/munge.socket
StateSaveLocation=$PWD/controller
SlurmctldPidFile=$PWD/controller.pid
SlurmdSpoolDir=$PWD/node
SlurmdPidFile=$PWD/node.pid
# Nothing here needs cgroups, MPI or mail, and the node may claim more than the machine has.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=512
SchedulerParameters=sched_interval=1,batch_sched_delay=0
NodeName=$(hostname) CPUs=4 RealMemory=8192
PartitionName=batch Nodes=ALL Default=YES MaxTime=2:00:00
END
munged --foreground --force --key-file=munge.key --socket="$PWD/munge.socket" --pid-file=munge.pid --seed-file=munge.seed &
until [ -S munge.socket ]; do sleep 0.1; done
export SLURM_CONF=$PWD/slurm.conf
slurmctld -D &
slurmd -D &
until [ "$(sinfo --noheader --format=%T)" = idle ]; do sleep 0.2; done
echo "the batch system is up" >&2
wait
