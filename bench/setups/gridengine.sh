# Runs the master of Debian's Grid Engine, for $1 nodes of $2 slots.
set -eu
share=/usr/share/gridengine tools=/usr/lib/gridengine
mkdir -p default/common database master/job_scripts nodes
ln -s /var/lib/gridengine/bin /var/lib/gridengine/lib /var/lib/gridengine/utilbin $share/util .
echo head >default/common/act_qmaster

# with NAME VALUE... copies a configuration, with these settings changed.
with() {
	script=
	while [ $# -gt 0 ]; do
		script="$script s|^$1[[:space:]].*|$1 $2|;"
		shift 2
	done
	sed "$script"
}
with admin_user none spooling_params "$PWD/database" qmaster_spool_dir "$PWD/master" <$share/default-bootstrap >default/common/bootstrap
# Take root's jobs and large arrays, and give a host up after 10 s, not 300.
with execd_spool_dir "$PWD/nodes" mailer /bin/true min_uid 0 min_gid 0 max_aj_tasks 0 \
	load_report_time 0:0:3 max_unheard 0:0:10 <$share/default-configuration >configuration
$tools/spoolinit berkeleydb libspoolb "$PWD/database" init
$tools/spooldefaults configuration configuration
$tools/spooldefaults complexes $share/util/resources/centry
$tools/spooldefaults usersets $share/util/resources/usersets
$tools/spooldefaults managers root

sge_qmaster
until qconf -as head; do sleep 0.2; done
nodes=$(seq -s , -f node%g "$1")
qconf -ah "$nodes"
qconf -sq | with qname all.q hostlist "$nodes" slots "$2" pe_list NONE load_thresholds NONE shell /bin/sh >queue
qconf -Aq queue
# Run its jobs again. Set before the hosts exist, this holds only for the first that is lost.
qconf -sconf | sed 1d | with reschedule_unknown 0:0:1 >global
qconf -Mconf global
# Schedule as often as it can.
qconf -ssconf | with schedule_interval 0:0:1 flush_submit_sec 1 flush_finish_sec 1 job_load_adjustments NONE >scheduler
qconf -Msconf scheduler
touch configured
exec sleep infinity
