# Runs a Grid Engine of one node, with its files in the directory $1, until it is killed.
set -eu
cd "$1"
export SGE_ROOT=$PWD SGE_CELL=default
share=/usr/share/gridengine tools=/usr/lib/gridengine
mkdir -p default/common database master/job_scripts node
ln -s /var/lib/gridengine/bin /var/lib/gridengine/lib /var/lib/gridengine/utilbin $share/util .
hostname >default/common/act_qmaster
sed -e 's|^admin_user .*|admin_user none|' -e "s|^spooling_params .*|spooling_params $PWD/database|" \
	-e "s|^qmaster_spool_dir .*|qmaster_spool_dir $PWD/master|" $share/default-bootstrap >default/common/bootstrap
sed -e "s|^execd_spool_dir .*|execd_spool_dir $PWD/node|" -e 's|^mailer .*|mailer /bin/true|' $share/default-configuration >configuration
$tools/spoolinit berkeleydb libspoolb "$PWD/database" init
$tools/spooldefaults configuration configuration
$tools/spooldefaults complexes $share/util/resources/centry
$tools/spooldefaults usersets $share/util/resources/usersets
$tools/spooldefaults managers root

sge_qmaster
until qconf -as "$(hostname)"; do sleep 0.2; done
# Each of these edits a template in $EDITOR, which must change the file's time.
edit() {
	printf '#!/bin/sh\nsed -i "%s" "$1" && touch -d "1 minute" "$1"\n' "$1" >editor
	chmod +x editor
	shift
	EDITOR=$PWD/editor qconf "$@"
}
edit 's/^slots .*/slots 4/' -ap smp
edit "s/^hostlist .*/hostlist $(hostname)/; s/^slots .*/slots 4/; s/^pe_list .*/pe_list smp/; s/^load_thresholds .*/load_thresholds NONE/" -aq all.q
edit 's/^schedule_interval .*/schedule_interval 0:0:1/' -msconf
sge_execd
until qselect -qs u 2>&1 | grep -qv all.q || ! qselect -qs u >/dev/null 2>&1; do sleep 0.2; done
echo "the batch system is up" >&2
exec sleep infinity
