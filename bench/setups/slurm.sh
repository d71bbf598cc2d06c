# Runs the controller of a Slurm with $1 nodes of $2 slots.
set -eu
mkdir controller
head -c 128 /dev/urandom >munge.key
chmod 600 munge.key
munged --force --key-file=munge.key --socket="$PWD/munge.socket" --pid-file="$PWD/munge.pid" --seed-file="$PWD/munge.seed" --log-file="$PWD/munge.log"
cat >slurm.new <<END
ClusterName=bench
SlurmctldHost=head
SlurmUser=root
StateSaveLocation=$PWD/controller
SlurmctldPidFile=$PWD/controller.pid
SlurmdSpoolDir=$PWD/%h
SlurmdPidFile=$PWD/%h.pid
# No cgroups, MPI, mail or accounting, and a node may claim more than the machine has.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
# Schedule at once, and take large arrays.
SchedulerParameters=sched_interval=1,sched_min_interval=0,batch_sched_delay=0
MaxArraySize=1000001
MaxJobCount=2000000
# Give a node up after 10 s, not 300. A job that is queued again waits for its credential to expire.
SlurmdTimeout=10
AuthInfo=socket=$PWD/munge.socket,cred_expire=5
NodeName=node[1-$1] CPUs=$2
PartitionName=batch Nodes=ALL Default=YES
END
mv slurm.new slurm.conf
exec slurmctld -D
