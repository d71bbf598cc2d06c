//go:build linux && heavy

package main

import (
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sheaf/internal/cli"
)

// TestPackages installs Sheaf in each way. Under SHEAF_LONG=1 the packages are those of a release, for
// every platform. Otherwise they are this machine's, from the build cache.
func TestPackages(t *testing.T) {
	dist, long := newGrid(t), os.Getenv("SHEAF_LONG") != ""
	checkout, err := filepath.Abs("../..")
	dist.must(err)
	dist.patience = time.Hour
	build := "go -C %q run ./packaging -out %q"
	if !long {
		build += " -quick"
	}
	dist.script(fmt.Sprintf(build, checkout, dist.dir))
	dist.script("sha256sum --check --strict SHA256SUMS")
	name := fmt.Sprintf("sheaf_%s_linux_%s", cli.Release, runtime.GOARCH)
	deb := dist.path(fmt.Sprintf("sheaf_%s_%s.deb", cli.Release, runtime.GOARCH))
	example := firstExample(t, checkout)
	head := dist.script(fmt.Sprintf("git -C %q rev-parse HEAD", checkout))[:12]

	t.Run("archive", func(t *testing.T) {
		g := newGrid(t)
		g.script(fmt.Sprintf("tar xzf %q", dist.path(name+".tar.gz")))
		program := g.path(name + "/sheaf")
		checkFactors(t, g.script(program+example))
		contains(t, "the version", g.script(program+" version"), "sheaf "+cli.Release+" ", "commit "+head)
		g.checkLicences(program)
	})
	t.Run("go install", func(t *testing.T) {
		g := newGrid(t)
		g.patience = dist.patience
		// The build cache goes by a package's directory, so the clone is built in the checkout's place.
		g.script(fmt.Sprintf(`git clone --quiet --depth 1 %q clone
			GOBIN=$PWD/bin GOFLAGS="$(go env GOFLAGS) -buildvcs=true" unshare --mount sh -c '
				mount --bind clone "$0" && cd "$0" && go install ./cmd/sheaf' %q
			rm -r clone`, "file://"+checkout, checkout))
		checkFactors(t, g.script("bin/sheaf"+example))
		contains(t, "the version", g.script("bin/sheaf version"), "sheaf "+cli.Release+" ", "commit "+head+",")
	})
	t.Run("deb", func(t *testing.T) { testDeb(t, deb, example) })
	if !long {
		return
	}
	t.Run("systemd", func(t *testing.T) { testUnits(t, deb) })
	t.Run("platforms", func(t *testing.T) { testPlatforms(t, dist.dir) })
	t.Run("reproducible", func(t *testing.T) {
		g := newGrid(t)
		g.patience = dist.patience
		g.script(fmt.Sprintf(`go -C %q build -o "$PWD/packager" ./packaging; cp -r %[1]q copy; cd copy; umask 077
			TZ=Asia/Tokyo GOFLAGS=-tags=other GOAMD64=v2 ../packager -out ../again -platforms linux/%[2]s`, checkout, runtime.GOARCH))
		contains(t, "the checksums of the first build", dist.read("SHA256SUMS"), g.read("again/SHA256SUMS"))
	})
}

// script runs shell commands in the grid's directory and home, with the test's own environment.
func (g *grid) script(commands string) string {
	g.t.Helper()
	cmd := g.command()
	cmd.Path, cmd.Args = "/bin/sh", []string{"sh", "-ec", commands}
	cmd.Env = append(os.Environ(), "SHEAF_HOME="+g.home)
	return g.launch(cmd).exits(0).stdout()
}

// firstExample is what follows the program in the README's first command.
func firstExample(t *testing.T, checkout string) string {
	t.Helper()
	found := regexp.MustCompile(`(?m)^(?:go run \./cmd/)?sheaf( .*)`).FindStringSubmatch(contentOf(filepath.Join(checkout, "README.md")))
	if found == nil {
		t.Fatal("the README has no example")
	}
	return found[1]
}

// checkFactors wants each number up to 1,000 once, with factors that make it.
func checkFactors(t *testing.T, output string) {
	t.Helper()
	var products []int
	for line := range strings.Lines(output) {
		number, factors, _ := strings.Cut(line, ":")
		product := 1
		for factor := range strings.FieldsSeq(factors) {
			n, _ := strconv.Atoi(factor)
			product *= n
		}
		equal(t, "the product in "+line, strconv.Itoa(product), number)
		products = append(products, product)
	}
	slices.Sort(products)
	equal(t, "the numbers", fmt.Sprint(products), fmt.Sprint(strings.Fields(numbers(1000))))
}

// checkLicences holds the files beside an unpacked program to the modules that it says it has.
func (g *grid) checkLicences(program string) *debug.BuildInfo {
	g.t.Helper()
	info, err := buildinfo.ReadFile(program)
	g.must(err)
	contains(g.t, "the licence", contentOf(filepath.Join(program, "../LICENSE")), "Apache License")
	others := contentOf(filepath.Join(program, "../THIRD-PARTY-LICENSES"))
	contains(g.t, "the others' licences", others, "\nGo: ", "Permission is hereby granted")
	for _, module := range info.Deps {
		contains(g.t, "the others' licences", others, "\n"+module.Path+" "+module.Version+": ")
	}
	return info
}

func testDeb(t *testing.T, deb, example string) {
	m := startSystem(t, deb, "exec sleep infinity")
	m.do("dpkg --install /sheaf.deb; dpkg --verify sheaf")
	equal(t, "the program", m.do("command -v sheaf"), "/usr/bin/sheaf\n")
	checkFactors(t, m.do("useradd --create-home ann; cd ~ann; runuser -u ann -- sheaf"+example))
	equal(t, "the units that are enabled", m.do("find /etc/systemd -name 'sheaf*'"), "")
	equal(t, "the private files", m.do("stat -c '%a %U' /var/lib/sheaf /var/lib/sheaf-worker /etc/sheaf/*"),
		"700 sheaf\n700 sheaf-worker\n600 root\n600 root\n")
	// A minimal system has dpkg leave manual pages out.
	contains(t, "a manual page", m.do("dpkg-deb --fsys-tarfile /sheaf.deb | tar xO ./usr/share/man/man1/sheaf-worker-start.1.gz | gunzip"), `\-\-join\fI TOKEN`)
	contains(t, "the completions", m.do("cat /usr/share/bash-completion/completions/sheaf /usr/share/zsh/*/_sheaf /usr/share/fish/*/sheaf.fish"),
		"-F __start_sheaf sheaf", "#compdef sheaf", "complete -c sheaf")

	m.do("echo SHEAF_JOIN=mine >>/etc/sheaf/worker.env; echo jobs >/var/lib/sheaf/state; dpkg --install /sheaf.deb; dpkg --remove sheaf")
	equal(t, "what an upgrade and a removal keep", m.do("tail -n 1 /etc/sheaf/worker.env; command -v sheaf || echo gone"), "SHEAF_JOIN=mine\ngone\n")
	m.do("dpkg --purge sheaf")
	equal(t, "what a purge leaves", m.do("cd /tmp/changes; find etc usr var/lib -name '*sheaf*' ! -type c | sort; cat /var/lib/sheaf/state"),
		"var/lib/sheaf\nvar/lib/sheaf-worker\njobs\n")
}

func testPlatforms(t *testing.T, dist string) {
	g := newGrid(t)
	for _, system := range []string{"linux", "darwin", "windows"} {
		for _, arch := range []string{"amd64", "arm64"} {
			name := fmt.Sprintf("sheaf_%s_%s_%s", cli.Release, system, arch)
			program, unpack := g.path(name+"/sheaf"), "tar xzf "+filepath.Join(dist, name+".tar.gz")
			if system == "windows" {
				program, unpack = program+".exe", "unzip "+filepath.Join(dist, name+".zip")
			}
			g.script(unpack)
			contains(t, "the build of "+name, g.checkLicences(program).String(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0", "-trimpath=true")
			if system != "linux" {
				continue
			}
			file, err := elf.Open(program)
			g.must(err)
			equal(t, name+" needs a loader", slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }), false)
			g.must(file.Close())
			deb := filepath.Join(dist, fmt.Sprintf("sheaf_%s_%s.deb", cli.Release, arch))
			equal(t, "the architecture", g.script(fmt.Sprintf("dpkg-deb --fsys-tarfile %q | tar xO ./usr/bin/sheaf | cmp - %q; dpkg-deb -f %[1]q Architecture", deb, program)), arch+"\n")
		}
	}
}

// system is a copy of this machine, with its own processes and network. What is written to it
// goes to /tmp/changes, in memory.
type system struct {
	*grid
	init string
}

const enterCopy = `
	mount -t tmpfs tmpfs .; cd "$PWD"; mkdir changes work root
	mount -t overlay -o lowerdir=/,upperdir=changes,workdir=work overlay root; cd root
	cp "$0" sheaf.deb; rm -f var/lib/man-db/auto-update # or dpkg would wait for an index of all manual pages
	for dir in dev run tmp; do mount -t tmpfs -o mode=755 tmpfs $dir; done; chmod 1777 tmp
	for device in null zero full random urandom tty; do cp -a /dev/$device dev; done
	mkdir dev/shm dev/pts; mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts; ln -s pts/ptmx dev/ptmx
	mkdir tmp/changes; mount --bind -o ro ../changes tmp/changes
	mount -t proc proc proc; mount --bind -o ro proc/sys proc/sys; mount -t sysfs -o ro sysfs sys
	mkdir old; pivot_root . old; cd /; umount -l old; ip link set lo up
	echo entered >&2
`

// startSystem runs a script as the first process, with the package at /sheaf.deb. The launcher must exec its arguments.
func startSystem(t *testing.T, deb, init string, launcher ...string) *system {
	t.Helper()
	g := newGrid(t)
	g.patience = 5 * time.Minute
	first := g.launch(g.systemCommand(slices.Concat(launcher,
		strings.Fields("unshare --mount --pid --net --uts --ipc --cgroup --kill-child sh -ec"), []string{enterCopy + init, deb})...))
	first.says("entered")
	pid := strconv.Itoa(first.cmd.Process.Pid)
	return &system{g, strings.TrimSpace(contentOf(filepath.Join("/proc", pid, "task", pid, "children")))}
}

// systemCommand has the system's PATH, and not the one that finds the test's sheaf.
func (g *grid) systemCommand(args ...string) *exec.Cmd {
	cmd := g.command()
	cmd.Path, cmd.Args, cmd.Env = "/usr/bin/env", append([]string{"env"}, args...), []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C"}
	return cmd
}

func (m *system) try(script string) *process {
	m.t.Helper()
	return m.launch(m.systemCommand("nsenter", "--target", m.init, "--mount", "--pid", "--net", "--uts", "--ipc", "sh", "-ec", script))
}

func (m *system) do(script string) string {
	m.t.Helper()
	return m.try(script).exits(0).stdout()
}
