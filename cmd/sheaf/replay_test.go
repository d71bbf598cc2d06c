//go:build linux && heavy

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"sheaf/client"
	"sheaf/internal/gridengine/request"
)

// capture is a command that was run against a real Grid Engine. Its result is the exit status, stdout and stderr.
type capture struct{ name, command, result string }

var captureForm = regexp.MustCompile(`(?s)^### command[^\n]*\n(.*)\n### exit status\n(.*)$`)

func readCaptures(t *testing.T) (captures []capture) {
	paths, _ := filepath.Glob(filepath.Join(os.Getenv("SHEAF_CAPTURES"), "[0-9]*.txt"))
	if os.Getenv("SHEAF_CAPTURES") == "" {
		t.Skip("SHEAF_CAPTURES does not name the folder of Grid Engine's output")
	} else if len(paths) == 0 {
		t.Fatal("there are no captures")
	}
	for _, path := range paths {
		// The jobs that run throughout must outlast a slow machine.
		m := captureForm.FindStringSubmatch(strings.ReplaceAll(contentOf(path), "${1:-300}", "${1:-3000}"))
		captures = append(captures, capture{strings.TrimSuffix(filepath.Base(path), ".txt"), m[1], m[2]})
	}
	return captures
}

// replay is a grid like the one that the captures were taken on.
type replay struct {
	*grid
	client *client.Client
	last   int64 // the newest job
}

// scripts writes the files that the first capture shows.
func (r *replay) scripts(shown string) {
	shown = strings.TrimSuffix(shown, "### stderr\n")
	for _, file := range strings.Split(strings.ReplaceAll(shown, "^M", "\r"), "\n==> ")[1:] {
		name, text, _ := strings.Cut(file, " <==\n")
		r.write(name, text)
	}
	r.must(os.Mkdir(r.path("logs"), 0o700))
}

// align uses up ids, so that the next job has that of the capture.
func (r *replay) align(next int64) {
	for r.last+1 < next {
		job, err := r.client.Submit(r.t.Context(), client.JobSpec{Command: client.Texts("true"), Hold: true})
		r.must(err)
		r.last = job.ID
		r.discard(job.ID)
	}
}

func (r *replay) discard(id int64) {
	_, err := r.client.Cancel(r.t.Context(), id, "")
	r.must(err)
}

// settle waits until only the long jobs run, and nothing more can start.
func (r *replay) settle() {
	r.until("the grid to settle", func() bool {
		jobs, err := r.client.Jobs(r.t.Context(), client.JobsOptions{Ended: 1})
		r.must(err)
		return !slices.ContainsFunc(jobs, func(j client.Job) bool {
			r.last = max(r.last, j.ID)
			return j.Tasks.Running > 0 && j.Command[0] != "sleep.sh" || j.Tasks.Running == 0 && j.Tasks.Waiting > j.Held+j.Blocked && j.Obstacle == nil
		})
	})
}

func (r *replay) bash(command string) *process {
	return r.startScript("exec bash -c "+request.Quote(command), "PATH="+r.engineDir()+":/usr/local/bin:/usr/bin:/bin")
}

var submitted = regexp.MustCompile(`(?m)^(?:Your job(?:-array)? )?(\d+)(?:[. ].*)?$`)

func (r *replay) repeat(c capture) string {
	_, stdout, _ := strings.Cut(c.result, "### stdout\n")
	if m := submitted.FindStringSubmatch(stdout); m != nil && strings.Contains(c.command, "qsub") {
		id, _ := strconv.ParseInt(m[1], 10, 64)
		r.align(id)
	}
	command := strings.Replace(c.command, "sleep 4;", "until qstat -j victim >/dev/null 2>&1; do sleep 0.1; done;", 1)
	p := r.bash(command)
	status, stdout := p.wait(), p.stdout()
	if stdout != "" && !strings.HasSuffix(stdout, "\n") {
		stdout += "\n### (no newline at end)\n"
	}
	return fmt.Sprintf("%d\n### stdout\n%s### stderr\n%s", status, stdout, p.stderr())
}

// edit rewrites both sides of a comparison.
type edit struct{ pattern, replacement string }

func edited(text string, edits []edit) string {
	for _, e := range edits {
		text = regexp.MustCompile("(?m)"+e.pattern).ReplaceAllString(text, e.replacement)
	}
	return text
}

// incidental hides ids, times, and what belongs to the machine or was measured on it.
var incidental = []edit{
	{`\d\d/\d\d/\d{4} [\d:]{8}|\d{4}-\d\d-\d\dT[\d:]{8}|\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}|\b\d{10}\b`, "TIME"},
	{`^((?:uid|gid|group):? +).*|(<JB_(?:uid|gid|group)>)[^<]*`, "$1$2"},
	{`^((?:ru_\w+|cpu|mem|io|maxvmem) +)[\d.]+[KMG]?(\w*) *`, "${1}N$2"},
	{`(0/\d/8 +)[\d.]+ +|(<load_avg>)[\d.]+|^(all\.q) +[\d.]+ `, "$1$2$3"},
	{`^ +\d+( +\d+\.\d{3}){6}$`, "SUMS"},
}

// TestReplayOfGridEngine holds each command's result against Grid Engine's. The manual lists the differences.
func TestReplayOfGridEngine(t *testing.T) {
	captures := readCaptures(t)
	r := &replay{grid: startEngine(t, 8)}
	var err error
	r.client, err = client.New(r.token("owner"))
	r.must(err)
	defer r.client.Close()
	r.scripts(captures[0].result)
	host, err := os.Hostname()
	r.must(err)
	local := strings.NewReplacer(r.engineDir()+":", "", r.root, "/home/user1", "/proc/no/", "/no/")
	ownHost := []edit{{`\b` + regexp.QuoteMeta(host) + `\b`, "node1"}}
	same := 0
	for _, c := range captures {
		number := c.name[:3]
		if accepted[number] {
			r.ok("worker", "drain", "node1")
		}
		got, want := edited(edited(local.Replace(r.repeat(c)), ownHost), incidental), edited(c.result, incidental)
		if accepted[number] {
			r.settle()
			r.discard(r.last)
			r.ok("worker", "resume", "node1")
		}
		if sequel := sequels[number]; sequel != "" {
			r.bash(sequel).exits(0)
		}
		if killed := deleted[number]; killed != nil {
			r.run(append([]string{"wait"}, killed...)...).exits(1)
		}
		if r.settle(); strings.Contains(c.command, "-w e") { // its job is gone, and has used up an id
			r.last++
		}
		switch edits := differences[number]; {
		case got == want && edits == nil:
			same++
		case got == want:
			t.Errorf("%s is listed as different, and is not", c.name)
		case edited(got, edits) != edited(want, edits):
			t.Errorf("%s: %s\n%s", c.name, c.command, diff.Diff("Grid Engine", []byte(edited(want, edits)), "Sheaf", []byte(edited(got, edits))))
		}
	}
	t.Logf("of %d captures, %d are the same, and %d differ as listed", len(captures), same, len(differences))
}

// accepted has the submissions that only Sheaf takes, whose jobs must not run.
var accepted = map[string]bool{"015": true, "037": true, "038": true}

// sequels bring the grid to the state that Grid Engine's was in.
var sequels = map[string]string{
	"058": "qsub -h -N badout -o /proc/no/such/dir/x hello.sh && qrls 46",
	"128": "qdel 52 54 57",
}

// deleted has the running tasks that a capture ends.
var deleted = map[string][]string{"117": {"51.1"}, "121": {"50"}, "122": {"51"}, "128": {"52", "54"}}

// What a kind of difference hides.
var (
	everything = []edit{{`(?s).*`, ""}}
	priorities = []edit{{`\b0\.\d{5}\b`, "PRIORITY"}}
	// A job's own files are elsewhere, it has Sheaf's variables too, and its PATH is the submitter's.
	variables = []edit{
		{`^(SHEAF_\w+|GORACE|SGE_BINARY_PATH|SGE_JOB_SPOOL_DIR|OMPI_\w+|OLDPWD|SHLVL|_)=.*\n`, ""},
		{`^(JOB_SCRIPT|PATH|PE_HOSTFILE|SGE_ROOT|TMP|TMPDIR|argv0)=\S+`, "$1"},
	}
	liveUsage = []edit{{`=(N/A|[\d.:]+( GB( s)?|M)?)(,|$)`, "$4"}}
	reasons   = []edit{{`\[[\w:]+\]: (error: can't|cannot) .*|\[[\w:]+\]`, ""}}
	usage     = []edit{{`(?s)(usage: \w+) .*?(invalid option|\z)`, "$1 $2"}}
	// Only the first line of a list of settings is the same.
	settings = []edit{{`(?s)(### stdout\n\S+).*(### stderr)`, "$1$2"}}
	topology = []edit{{`^(node1 +lx-\w+) .*`, "$1"}, {`>[\d.]+[MG]?<|>-<`, "><"}}
)

func lines(keys string) []edit { return []edit{{`^(` + keys + `) .*\n`, ""}} }

// differences has what each capture is compared without.
var differences = map[string][]edit{
	"015": everything, "037": everything, "038": everything, "058": everything,
	"045": {{`\^M`, ""}},
	"047": variables, "048": variables, "049": variables, "050": variables, "051": variables,
	"052": lines(`real-time|core|scheduling|pending|max|open|POSIX`),
	"061": priorities, "064": priorities, "079": priorities, "080": priorities, "081": priorities, "082": priorities, "083": priorities,
	"084": priorities, "085": priorities, "086": priorities, "087": priorities, "103": priorities, "115": priorities,
	"062": reasons, "063": reasons,
	"065": {{`\A\d`, ""}},
	"069": {{`(?s)==> crlf\.e21.*==> shebang\.pl\.o23`, ""}},
	"089": liveUsage, "091": liveUsage,
	"090": {{`^.*JB_nurg.*\n`, ""}},
	"094": lines(`scheduling info:`),
	"098": usage, "124": usage,
	"111": everything,
	"119": append(lines(` +5[14]`), priorities...),
	"122": {{`^.*51\.4 for deletion\n`, ""}},
	"125": {{`\A\d`, ""}, {`^Your job 59 .*\n`, ""}},
	"132": lines(`rerun|shell_start_mode|notify`), "133": lines(`slots`),
	"134": settings, "135": settings, "136": settings,
	"139": {{`^taskid +(4|7|10) *`, "taskid"}},
	"144": lines(`start_time|end_time|exit_status`),
	"148": everything,
	"126": topology, "127": topology, "128": topology,
}
