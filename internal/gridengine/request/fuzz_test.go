package request

import (
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"sheaf/client"
	"sheaf/internal/fuzztest"
	"sheaf/internal/match"
	"sheaf/internal/spec"
)

var directiveWords = strings.Split("\n#$ | -N | -l | -q | -v | -t | -pe mpi | -pe smp | -o | -e | -i | -S | -dl | -soft | -clear| -j y| -b y| -notify| -tc |"+
	"h_rt=|s_rt=|h_vmem=|h=|a=|s=|gpu=|infinity|999999999999|$JOB_ID|$TASK_ID|$HOME|$((|))|@|{}|'|\"", "|")

// FuzzDirectives takes a script as far as its job, whose parts the server must be able to read. Nothing is run.
func FuzzDirectives(f *testing.F) {
	f.Add("#!/bin/bash\n#$ -N a -l h_rt=1:0:0,s_rt=60,h_vmem=2G -t 1-9:2 -tc 2 # x\n#$ -o out/$JOB_ID.{} -j y -i 'in put'\necho 'it'\n")
	f.Add("#$ -pe mpi 2-6,8 -q short@w*,gpu.q@@g0 -soft -l a=lx-*|!darwin*,h=w[01]\n#$ -v A=1,B=\"x, y\",C-D='e' -S /bin/sh -dl 12312359\n")
	f.Add("#$ -l mf=$((2 * 1024)) -binding set linear:1 -notify -r n -p -5\n")
	f.Add("#$" + strings.Repeat(" -h", 40_000))
	dir, grid := f.TempDir(), fixed(4, 4, 2)
	f.Fuzz(func(t *testing.T, text string) {
		r := New(Origin{})
		job, ok := fuzztest.Parse(t, fuzztest.Words(text, directiveWords), func(text string) (job client.JobSpec, err error) {
			r = New(Origin{User: "ann", Home: dir, Dir: dir})
			options, err := optionsIn(text, r.prefix, &includes{count: maxIncludes}) // so -@ opens nothing
			if err == nil {
				err = r.Apply(options)
			}
			if err == nil {
				confine(r)
				r.Script, r.Command = text, []string{"job.sh", "an argument"}
				job, err = r.Job(t.Context(), grid, false)
			}
			if refusal, _ := errors.AsType[*Error](err); err != nil && (refusal == nil || refusal.Status == 0) {
				t.Fatalf("the error has no exit status: %v", err)
			}
			return job, err
		})
		if ok && utf8.ValidString(r.Script) && !strings.Contains(r.Script, "\x00") {
			checkJob(t, r, job)
		}
	})
}

// confine drops what would make a request look outside its home directory, or ask a server.
func confine(r *Request) {
	r.Dir, r.After, r.AfterEach, r.Hold = "", nil, nil, true
	for _, stream := range []*string{&r.Stdout, &r.Stderr} {
		if strings.Contains(*stream, "..") || strings.Contains(r.Name, "..") || !filepath.IsLocal(r.expandKnown(*stream)) || strings.Contains(*stream, "$JOB_NAME") {
			*stream = ""
		}
	}
}

func checkJob(t *testing.T, r *Request, job client.JobSpec) {
	if _, err := syntax.NewParser().Parse(strings.NewReader(string(job.Script)), ""); err != nil {
		t.Fatalf("the starter does not parse: %v\n%s", err, job.Script)
	}
	for _, condition := range slices.Concat(job.Require, job.Prefer) {
		if _, err := match.Compile([]string{condition}); err != nil && len(condition) < 1000 {
			t.Fatal(err)
		}
	}
	streams, err := spec.ParseStreams([2]string{string(job.Stdout), string(job.Stderr)}, spec.Sources{{Range: &spec.Range{First: 1, Last: 1, Step: 1}}})
	if err == nil && slices.ContainsFunc(slices.Concat(streams[:]...), func(p spec.Part) bool { return p.Index || p.Columns != nil }) {
		t.Fatalf("the paths %q and %q have placeholders", job.Stdout, job.Stderr)
	}
	if job.CPUs < 1 || job.Memory < 0 || job.TimeLimit < 0 || job.TimeLimit.Duration() < 0 {
		t.Fatalf("a task needs %d CPUs, %d bytes and %v s", job.CPUs, job.Memory, job.TimeLimit)
	}
	if stored, own := Of(&client.Job{Name: job.Name, Labels: job.Labels}); !own || stored.Name != r.Name || stored.Hard.List() != r.Hard.List() {
		t.Fatalf("%+v is stored as %+v", r, stored)
	}
}

// FuzzLabel reads a job's stored request, which anybody who submits can write.
func FuzzLabel(f *testing.F) {
	f.Add(`{"name":"a","tasks":{"first":1,"last":9,"step":2},"pe":"mpi","slots":"2-4","hard":{"resources":[{"name":"h_rt","value":"5"}],"queues":["short"]}}`)
	f.Add(`{"tasks":{}}`)
	f.Fuzz(func(t *testing.T, stored string) {
		r, _ := Of(&client.Job{Labels: map[string]string{label: stored}})
		if r.Name != Printable(r.Name) || r.Tasks != nil && (r.Tasks.Count() < 1 || !r.Tasks.Has(r.Tasks.First)) {
			t.Fatalf("the request is %+v", r)
		}
		_, err := r.needs(fixed(4, 2))
		fuzztest.Refused(t, stored, err)
	})
}

// FuzzTasks compares the range that a list is joined into with the tasks of its parts.
func FuzzTasks(f *testing.F) {
	for _, seed := range []string{"1-10:3", "9:2", "1,3,5-9:2", "1-6:2,7"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		whole, ok := fuzztest.Parse(t, text, ParseRange)
		if !ok {
			return
		}
		var count int64
		for part := range strings.SplitSeq(text, ",") {
			r, _ := ParseRange(part)
			if count += r.Count(); !whole.Has(r.First) || !whole.Has(r.First+(r.Count()-1)*r.Step) {
				t.Fatalf("%q is %s, which lacks some of %s", text, whole, r)
			}
		}
		if same, err := spec.ParseRange(whole.String()); err != nil || same.Count() != count {
			t.Fatalf("%q has %d tasks, and is %s: %v", text, count, whole, err)
		}
	})
}

// FuzzPattern compares a lone glob with Go's, and a pattern with its negation.
func FuzzPattern(f *testing.F) {
	f.Add("node[0-9]?*.q", "node12.q")
	f.Add("!(a*|b)&[!x]*", "c")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		matches := Matcher(pattern)(text)
		_, valid := fuzztest.Parse(t, pattern, func(pattern string) (string, error) { return condition(pattern, expression) })
		if negation := "!(" + pattern + ")"; valid && len(negation) <= maxPattern && text != pattern && text != negation && Matcher(negation)(text) == matches {
			t.Fatalf("%q and its negation agree on %q", pattern, text)
		}
		if pattern != "" && !strings.ContainsAny(pattern, `|&()![\`) && !strings.ContainsAny(text, "/\n") && utf8.ValidString(pattern+" "+text) && len(pattern) <= maxPattern {
			if want, _ := path.Match(pattern, text); matches != want && !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
				t.Fatalf("%q on %q gives %t", pattern, text, matches)
			}
		}
	})
}

func FuzzQuote(f *testing.F) {
	f.Add("it's $HOME `a` \\\n*")
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\x00\r") { // the parser drops or refuses these
			return
		}
		var words []string
		for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(Quote(text))) {
			if err != nil {
				t.Fatal(err)
			}
			fields, _ := expand.Fields(nil, word)
			words = append(words, fields...)
		}
		if !slices.Equal(words, []string{text}) {
			t.Fatalf("%s is read as %q", Quote(text), words)
		}
	})
}
