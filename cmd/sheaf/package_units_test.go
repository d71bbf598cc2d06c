//go:build linux && heavy

package main

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// bootSystemd starts none of this machine's services, and cannot change its kernel or its clock.
const bootSystemd = `
	rm -rf /etc/systemd/system/* /lib/systemd/system/*.wants /lib/systemd/system-generators /etc/fstab /usr/sbin/policy-rc.d
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	container=test exec setpriv --bounding-set -sys_module,-sys_time,-sys_boot,-sys_rawio /lib/systemd/systemd --unit=multi-user.target
`

// cgroupForSystemd makes a cgroup of version 2 below the test's own.
func cgroupForSystemd(t *testing.T) string {
	t.Helper()
	mount := regexp.MustCompile(`(\S+) cgroup2 `).FindStringSubmatch(contentOf("/proc/mounts"))
	own := regexp.MustCompile(`(?m)^0::(.*)`).FindStringSubmatch(contentOf("/proc/self/cgroup"))
	if mount == nil || own == nil {
		t.Fatal("this machine has no cgroups of version 2")
	}
	g, top := makeGrid(t), filepath.Join(mount[1], own[1], "sheaf-test-"+rand.Text())
	g.must(os.Mkdir(top, 0o755))
	t.Cleanup(func() {
		g.until("the end of systemd", func() bool { return strings.Contains(contentOf(top+"/cgroup.events"), "populated 0") })
		var dirs []string
		g.must(filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return err
		}))
		for _, dir := range slices.Backward(dirs) {
			g.must(os.Remove(dir))
		}
	})
	return top
}

// testUnits follows docs/install.md under a real systemd.
func testUnits(t *testing.T, deb string) {
	m := startSystem(t, deb, bootSystemd, "sh", "-ec", `echo $$ >"$0"/cgroup.procs; exec "$@"`, cgroupForSystemd(t))
	eventually := func(script string) {
		t.Helper()
		m.until(script, func() bool { return m.try(script).wait() == 0 })
	}
	t.Cleanup(func() {
		if t.Failed() {
			log := m.try("journalctl --no-pager -n 60")
			log.wait()
			t.Log(log.stdout())
		}
	})
	const owner, states = "cd /tmp; runuser -u sheaf -- sheaf ", "systemctl show --value -p ActiveState sheaf-server sheaf-worker | xargs"
	eventually("systemctl is-active multi-user.target")
	m.do("systemctl start systemd-journald; dpkg --install /sheaf.deb")
	equal(t, "the complaints", m.do("systemd-analyze verify --man=no sheaf-server.service sheaf-worker.service 2>&1"), "")
	equal(t, "the units when they are installed", m.do(states), "inactive inactive\n")

	m.do("systemctl start sheaf-worker")
	eventually("systemctl is-failed sheaf-worker") // for good, since it has no token
	m.do("systemctl enable --now sheaf-server")
	eventually(owner + "status")
	m.do(`echo "SHEAF_JOIN=$(` + owner + `token worker --advertise 127.0.0.1)" >>/etc/sheaf/worker.env
		echo "SHEAF_FLAGS=\"--label 'room=b 2'\"" >>/etc/sheaf/worker.env
		systemctl enable --now sheaf-worker`)
	equal(t, "what a task can do", m.do(owner+`run --require 'labels.room == "b 2"' -- sh -ec '
		id -un; touch ~/own /tmp/shared /var/tmp/shared; test -w /sys/fs/cgroup/system.slice/sheaf-worker.service/cgroup.procs
		unshare --user true; ls /var/lib/sheaf || echo refused'; ls /tmp/shared /var/tmp/shared`), "sheaf-worker\nrefused\n/tmp/shared\n/var/tmp/shared\n")
	m.try(owner+"run --memory 64M -- tail /dev/zero").exits(1, "memory")

	job := strings.TrimSpace(m.do(owner + `submit --snapshot state -- sh -c '
		if [ -e /tmp/running ]; then exec cat state; fi
		trap "sleep 1; echo saved >state; exit 0" TERM; touch /tmp/running; while :; do sleep 0.1; done'`))
	eventually("test -e /tmp/running")
	const pids = "systemctl show --value -p MainPID sheaf-server sheaf-worker"
	before := strings.Fields(m.do(pids))
	after := strings.Fields(m.do("dpkg --install /sheaf.deb >&2; " + pids))
	equal(t, "whether an upgrade restarts the server and the worker", [2]bool{before[0] != after[0], before[1] != after[1]}, [2]bool{true, false})
	eventually("journalctl -u sheaf-server | grep -c 'worker connected' | grep -x 2")
	equal(t, "the log of a task that was stopped", m.do("systemctl restart sheaf-worker; "+owner+"wait "+job+"; "+owner+"logs "+job), "saved\n")

	m.do(`mkdir /etc/systemd/system/sheaf-worker.service.d; cd /etc/systemd/system/sheaf-worker.service.d
		printf '[Service]\nUser=root\nStateDirectoryMode=0711\n' >override.conf
		systemctl daemon-reload; systemctl restart sheaf-worker; useradd --create-home ann
		token=$(` + owner + `token user ann --account ann --advertise 127.0.0.1); runuser -u ann -- sheaf login $token`)
	contains(t, "a user's task on a worker that is root", m.do("cd ~ann; runuser -u ann -- sheaf run --sandbox -- sh -c 'id -un; pwd'"), "ann\n/var/lib/sheaf-worker/")

	equal(t, "the units when they are removed", m.do("dpkg --remove sheaf >&2; "+states), "inactive inactive\n")
	equal(t, "the units that a purge leaves enabled", m.do("dpkg --purge sheaf >&2; find /etc/systemd -type l -name 'sheaf*'"), "")
	m.do("dpkg --install /sheaf.deb; systemctl start sheaf-server")
	eventually(owner + "logs " + job + " | grep saved")
}
