//go:build unix

package agent

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"sheaf/internal/relay"
)

// This file is what a parallel task finds around it: host files, a launcher, and the variables that
// point MPI at them.

// The files that a member adds to its agent's directory.
const (
	hostsName      = "hosts"
	hydraHostsName = "hosts.mpich"
	aliasName      = "alias"
)

var (
	plainHost   = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]{0,39}$`)
	notInHost   = regexp.MustCompile(`[^A-Za-z0-9]`)
	hostKeyword = regexp.MustCompile(`^(localhost|slots|count|cpu|rank|slot|port|username|user-name|boards|sockets|cores|max-.*|.*-max|.*-per-.*)$`)
)

// hosts names the workers for the host file. MPI starts processes by itself on a host that it takes
// for its own, whichever worker that means, and cuts names at a dot. Such names get their place added.
func hosts(workers []string) []string {
	own, _ := os.Hostname()
	own, _, _ = strings.Cut(own, ".")
	names := slices.Clone(workers)
	for i, name := range names {
		if !plainHost.MatchString(name) || hostKeyword.MatchString(name) || strings.EqualFold(name, own) {
			name = fmt.Sprintf("node%d-%.30s", i+1, notInHost.ReplaceAllString(name, "-"))
			for slices.Contains(names, name) {
				name += "x"
			}
			names[i] = name
		}
	}
	return names
}

// join sets a member up.
func (r *running) join() error {
	env := with(r.env, "SHEAF_NODES="+strconv.Itoa(len(r.Workers)), "SHEAF_NODE="+strconv.Itoa(r.Place+1))
	memory := sharedMemory(r.dir)
	if os.Mkdir(memory, 0o700) != nil {
		memory = r.dir
	}
	// Open MPI names its files by machine and job, so those of two members on one machine would clash.
	// The leader's command must not have these, since mpirun would pass them on to all.
	r.env = withDefaults(env, "OMPI_MCA_orte_tmpdir_base="+r.dir, "PRTE_MCA_prte_tmpdir_base="+r.dir,
		"OMPI_MCA_btl_vader_backing_directory="+memory, "OMPI_MCA_osc_sm_backing_directory="+memory, "OMPI_MCA_osc_rdma_backing_directory="+memory)
	if r.Place > 0 {
		return nil
	}
	return r.lead(env)
}

// lead prepares for the task's own command.
func (r *running) lead(env []string) error {
	var openMPI, hydra []byte
	for _, host := range hosts(r.Workers) {
		openMPI, hydra = fmt.Appendf(openMPI, "%s slots=%d\n", host, r.CPUs), fmt.Appendf(hydra, "%s:%d\n", host, r.CPUs)
	}
	hostFile, hydraFile, launcher := filepath.Join(r.dir, hostsName), filepath.Join(r.dir, hydraHostsName), filepath.Join(r.dir, launcherName)
	// Open MPI's daemons crash unless they find a launcher too, although they never use it.
	orFalse := launcher + ":false"
	r.leading = withDefaults(with(env, "SHEAF_HOSTFILE="+hostFile, "SHEAF_LAUNCHER="+launcher),
		// Open MPI 4. Only the leader can launch, host names are not in the DNS, and the cores are shared with other tasks.
		"OMPI_MCA_orte_default_hostfile="+hostFile, "OMPI_MCA_plm_rsh_agent="+orFalse, "OMPI_MCA_plm_rsh_no_tree_spawn=1",
		"OMPI_MCA_if_base_do_not_resolve=1", "OMPI_MCA_hwloc_base_binding_policy=none", "OMPI_MCA_regx=naive",
		// Open MPI 5
		"PRTE_MCA_prte_default_hostfile="+hostFile, "PRTE_MCA_plm_ssh_agent="+orFalse, "PRTE_MCA_plm_ssh_no_tree_spawn=1",
		"PRTE_MCA_hwloc_default_binding_policy=none",
		// MPICH, which would otherwise give every rank the leader's environment, and so its GPUs.
		"HYDRA_HOST_FILE="+hydraFile, "HYDRA_LAUNCHER=rsh", "HYDRA_LAUNCHER_EXEC="+launcher, "HYDRA_ENV=none",
	)
	err := cmp.Or(os.WriteFile(hostFile, openMPI, 0o600), os.WriteFile(hydraFile, hydra, 0o600), linkProgram(launcher, strconv.Itoa(os.Getpid())))
	// MPI starts every process at the path that $PWD has on the leader, and each worker has its sandbox
	// elsewhere. So the leader's goes by a name that each can give to its own.
	if alias := "/tmp/sheaf-" + rand.Text(); err == nil && r.Sandbox && r.alias(alias) == nil {
		r.leading = with(r.leading, "PWD="+alias)
		err = os.WriteFile(filepath.Join(r.dir, aliasName), []byte(alias), 0o600)
	}
	return err
}

// alias makes a path lead to the sandbox, unless another member on this machine has made it lead to its own.
func (r *running) alias(path string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := os.Symlink(os.Getenv("PWD"), path)
	if err == nil {
		r.aliases = append(r.aliases, path)
	} else if info, statErr := os.Lstat(path); statErr == nil {
		// Anybody can write to /tmp, and MPI would run the program that it found there.
		if err = nil; int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
			err = fmt.Errorf("%s belongs to another account: workers on one machine must run a parallel task as the same one", path)
		}
	}
	return err
}

// launch runs what the leader asks for.
func (r *running) launch(link *relay.Link) {
	r.serve(link, func(start *relay.Start) (args, env []string, err error) {
		if start.Alias != "" {
			err = r.alias(start.Alias)
		}
		return []string{"/bin/sh", "-c", start.Script}, r.env, err
	})
}

// tidy removes the agent's files, which its worker cannot if that has been killed.
func (r *running) tidy() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, path := range r.aliases {
		_ = os.Remove(path)
	}
	removeFiles(r.dir)
}
