package request

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sheaf/client"
	"sheaf/internal/match"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// load reads a script from stdin, with options that are split at spaces.
func load(t *testing.T, options, script string) (*Request, error) {
	given, command, err := Split(strings.Fields(options))
	if err != nil {
		return nil, err
	}
	home := t.TempDir()
	return Load(Origin{User: "ann", Home: home, Dir: home, Env: []string{"A=a", "SHEAF_JOIN=secret", "PE=outer"}}, nil, given, command, strings.NewReader(script))
}

// fixed is a grid with workers of some slots.
func fixed(slots ...int) *Grid {
	var workers []client.Worker
	for i, n := range slots {
		workers = append(workers, client.Worker{Name: fmt.Sprint("w", i), Slots: n, Memory: 4 << 30, GPUs: 1 - i%2, Groups: []string{fmt.Sprint("g", i%2)}})
	}
	return &Grid{
		Workers: func() ([]client.Worker, error) { return workers, nil },
		Queues: func() ([]client.Queue, error) {
			return []client.Queue{{Name: "short"}, {Name: "gpu.q"}, {Name: "private", OnRequest: true}}, nil
		},
		Resources: func() ([]client.Resource, error) { return nil, nil },
	}
}

func job(t *testing.T, g *Grid, options string) client.JobSpec {
	t.Helper()
	r, err := load(t, options, "true")
	if err != nil {
		t.Fatal(options, err)
	}
	job, err := r.Job(t.Context(), g, false)
	if err != nil {
		t.Fatal(options, err)
	}
	return job
}

func TestDirectives(t *testing.T) {
	for script, want := range map[string]string{
		"#$ -N a -l h_rt=1 # -N b\n#$-l mf=2G,h_rt=:5:":         "a h_rt=:5:,mem_free=2G []",
		"echo\n\n## comment\n#$\t-N\u00a0b\n #$ -N indented":    "b  []",
		"#$ -v A=1,B=\"x, y\" -v 'C=two words',D\n#$ -N 'q(1)'": "q(1)  [A=1 B=x, y C=two words D]",
		"#$ -l m_mem_free=$(( 1024 * 1024 * 2 )),q=all.q":       " m_mem_free=2097152,qname=all.q []",
		"#$ -N a -clear -binding set linear:1 -l gpu\r#$ -m ae": " gpu=true []",
		"#$ -soft -l h=a\n#$ -hard -l s=2":                      " slots=2 []",
	} {
		if r, err := load(t, "", script); err != nil {
			t.Errorf("%q: %v", script, err)
		} else if got := fmt.Sprint(r.Name, " ", r.Hard.List(), " ", r.Variables); got != want {
			t.Errorf("%q gives %q, want %q", script, got, want)
		}
	}
	if r, err := load(t, `-C #PBS -v A='it'"'"'s',B=it's`, "#$ -N no\n#PBS -N yes"); err != nil || r.Name != "yes" || !slices.Equal(r.Variables, []string{"A=it's", "B=it's"}) {
		t.Errorf("with another prefix, and a shell's quotes: %+v, %v", r, err)
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	loop := filepath.Join(t.TempDir(), "loop")
	if err := os.WriteFile(loop, []byte("-@ "+loop), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		options, script string
		status          int
		phrase          string
	}{
		{"-t 1,2,7", "x", 7, "only allows one range"}, {"-t 1-5:0", "x", 7, "step"}, {"-j maybe", "x", 7, `"-j maybe"`},
		{"-pe smp 0", "x", 7, "at least 1 slot"}, {"-p 5000", "x", 7, "invalid priority"}, {"-dl tomorrow", "x", 7, "MMDDhhmm"},
		{"-ckpt any", "x", 2, "-ckpt is not supported"}, {"-pe mpi 7", "x", 1, "equal parts"}, {"-o a:x,b:y", "x", 7, "for each host"}, {"-@ " + loop, "x", 2, "can read 32 files"},
		{"", "#$ -N \"open", 2, "unmatched quote"}, {"", "#$ N name", 2, `argument "N"`}, {"", "#$ –cwd", 2, `"–cwd"`},
		{"", "a\x00b", 14, "binary"}, {"", strings.Repeat("x", 1<<20), 14, "384 KiB"},
		{"-l h_vmem=4GB", "x", 1, "not a memory value"}, {"-l h_rt=1:30", "x", 1, "not a time value"}, {"-l h=(a", "x", 1, "not a valid pattern"},
		{"-wd missing", "x", 1, "working directory"}, {"-hold_jid_ad 1", "x", 1, "array job"}, {"-b y", "", 2, "command required"},
	} {
		r, err := load(t, c.options, c.script)
		if err == nil {
			_, err = r.Job(t.Context(), fixed(4, 4), false)
		}
		if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Status != c.status || !strings.Contains(refusal.Text, c.phrase) {
			t.Errorf("%s %.20q: got %#v, want %d and %q", c.options, c.script, err, c.status, c.phrase)
		}
	}
}

func TestNeeds(t *testing.T) {
	for options, want := range map[string]string{
		"-l mem_free=2G,ram_free=2g,vf=1K -pe smp 4": "4×0 2147483648 0s []",
		"-l h_rt=1::1,h_vmem=1.5k,slots=3":           "3×0 1500 3601s []",
		"-l s_rt=100,h_vmem=INFINITY":                "1×0 0 160s []",
		"-l s_rt=100,h_rt=120 -soft -l mem_free=1G":  "1×0 0 120s []",
		"-pe smp 2-6 -q short.q,absent.q":            "6×0 0 0s [short]",
		"-pe smp 2- -q *.q":                          "8×0 0 0s [short gpu.q]",
		"-pe smp 16-32 -q absent.q":                  "16×0 0 0s []",
		"-pe smp 1-8 -l h=w0":                        "4×0 0 0s []",
		"-pe smp 1-8 -l gpu=1":                       "4×0 0 0s []",
		"-pe mpi 8":                                  "8×0 0 0s []",
		"-pe openmpi 12 -l q=gpu.q":                  "4×3 0 0s [gpu.q]",
		"-pe orte 1-11":                              "3×3 0 0s []",
		"-pe mpi 17":                                 "17×0 0 0s []",
		"-q private":                                 "1×0 0 0s [private]",
	} {
		j := job(t, fixed(4, 8, 4), options)
		if got := fmt.Sprintf("%d×%d %d %vs %v", j.CPUs, j.Nodes, j.Memory, j.TimeLimit, j.Queues); got != want {
			t.Errorf("%s gives %s, want %s", options, got, want)
		}
	}
}

func TestConditionsOnWorkers(t *testing.T) {
	for options, want := range map[string]string{
		"-l h=w0|W2": "w0 w2", "-l h=!(w0|w1)": "w2", "-l h=w*&!w[12]": "w0", "-l h=host1": "w1", "-l h=host": "", "-l h=*.lab": "w0 w1 w2",
		"-q *@@g0": "w0 w2", "-q short@w1,gpu.q@w2": "w1 w2", "-l arch=*64*": "w0 w1 w2", "-l a=lx24-amd64": "w0 w1 w2", "-l arch=darwin*": "",
		`-l h=")||true||("`: "refused",
	} {
		r, _ := load(t, options, "true")
		j, err := r.Job(t.Context(), fixed(1, 1, 1), false)
		got := []string{"refused"}
		if err == nil {
			conditions, err := match.Compile(j.Require)
			if got = nil; err != nil {
				t.Fatal(options, err)
			}
			for i := range 3 {
				facts := match.FactsOf(fmt.Sprint("w", i), &wire.Machine{Hostname: fmt.Sprintf("host%d.lab", i), OS: "linux", Arch: "amd64"}, wire.Vitals{})
				if !slices.ContainsFunc(conditions, func(c match.Condition) bool { return !c.Holds(facts) }) {
					got = append(got, facts.Name)
				}
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s allows %v, want %q", options, got, want)
		}
	}
}

func TestAllVariablesLeaveOutTheToken(t *testing.T) {
	env := fmt.Sprint(job(t, fixed(), "-V").Env)
	if !strings.Contains(env, "A=a") || strings.Contains(env, "secret") || strings.Contains(env, "outer") {
		t.Error(env)
	}
}

// Whatever a user writes reaches their script as it is, through the starter's quoting and past Sheaf's placeholders.
func TestTextStaysText(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs /bin/sh")
	}
	dir, text := t.TempDir(), rapid.StringOfN(rapid.RuneFrom([]rune("a{}#$'\"`\\ \n%;*é")), 1, 12, -1)
	rapid.Check(t, func(rt *rapid.T) {
		arg, name, comment := text.Draw(rt, "argument"), text.Draw(rt, "file"), text.Draw(rt, "comment")
		r := New(Origin{Home: dir, Dir: dir, Env: []string{"BASH_FUNC_f%%=" + arg}})
		r.AllVariables, r.Stdout, r.Tasks = true, name, &Range{1, 2, 1}
		r.Command, r.Script = []string{"job", arg}, "printf %s \"$1\"; tail -n +2 \"$0\"; exit\n"+comment
		j, err := r.Job(t.Context(), fixed(), false)
		if err != nil {
			rt.Fatal(err)
		}
		streams, err := spec.ParseStreams([2]string{string(j.Stdout)}, spec.Sources{{Range: &spec.Range{First: 1, Last: 2, Step: 1}}})
		if path := streams[0].ExpandPath(1, []string{"1"}, func(name string) string { return map[string]string{brace: "{"}[name] }); err != nil || path != dir+"/"+name {
			rt.Fatalf("the output goes to %q: %v", path, err)
		}
		starter := filepath.Join(dir, "starter")
		if err := os.WriteFile(starter, []byte(j.Script), 0o600); err != nil {
			rt.Fatal(err)
		}
		if out, err := exec.Command("/bin/sh", starter).CombinedOutput(); err != nil || string(out) != arg+comment {
			rt.Fatalf("it printed %q: %v", out, err)
		}
	})
}

func TestDrainedWorkersShapeAJobOnlyIfTheRestAreTooFew(t *testing.T) {
	g := fixed(8, 2, 2)
	workers, _ := g.Workers()
	workers[0].State, workers[1].State, workers[2].State = "drained", "ready", "owner"
	for options, want := range map[string]string{"-pe smp 1-8": "2×0", "-pe mpi 4": "2×2", "-pe smp 4-16": "8×0", "-pe mpi 6": "6×0"} {
		if j := job(t, g, options); fmt.Sprintf("%d×%d", j.CPUs, j.Nodes) != want {
			t.Errorf("%s gives %d×%d, want %s", options, j.CPUs, j.Nodes, want)
		}
	}
}
