package gridengine

import (
	"bufio"
	"encoding/xml"
	"io"
	"os"
	"strings"
	"testing"

	"sheaf/client"
	"sheaf/internal/fuzztest"
)

var argumentWords = []string{" -j", " -t ", " -d ", " -b ", " -e ", " -o ", " -q ", " -h ", " -u ", "12312359", "1-9:2", "7.", "*", "@", ","}

// FuzzArguments reads a command line as qacct does, and as qdel does.
func FuzzArguments(f *testing.F) {
	for _, seed := range []string{"-j a* -t 1-9:2 -b 202601310900.30 -d 2 -o -q all.q -h", "7.1-3,name 8 -t 2 -u ann,b*", "-j 0"} {
		f.Add(seed)
	}
	quiet, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		f.Fatal(err)
	}
	defer quiet.Close()
	f.Fuzz(func(t *testing.T, line string) {
		defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
		os.Stderr = quiet // where the usage goes
		c, line := &call{out: bufio.NewWriter(io.Discard)}, fuzztest.Words(line, argumentWords)
		q, ok := fuzztest.Parse(t, line, func(line string) (*query, error) {
			o, err := c.parse(strings.Fields(line), "", "-t -d -b -e", "-j -o -q -h")
			if q := (&query{call: c, options: o}); err == nil {
				return q, q.read()
			}
			return nil, err
		})
		if ok && !q.wanted(&client.Attempt{Name: "a", Task: 1}) && q.tasks == nil && q.options["-j"]+q.options["-o"]+q.options["-q"]+q.options["-h"] == "" {
			t.Fatalf("%q leaves an attempt out", line)
		}
		mentions, ok := fuzztest.Parse(t, line, func(line string) ([]mention, error) { return c.mentions(strings.Fields(line)) })
		for i := 0; ok && i < len(mentions); i++ {
			if m := mentions[i]; m.word == "" && m.users == nil || m.tasks != nil && !m.tasks.Has(m.tasks.First) {
				t.Fatalf("%q mentions %+v", line, m)
			}
		}
	})
}

// FuzzXML has a parser read a value back.
func FuzzXML(f *testing.F) {
	f.Add("a</JB_name>&\r\n]]>")
	f.Add("\x00\xff")
	f.Fuzz(func(t *testing.T, value string) {
		var out strings.Builder
		c := &call{out: bufio.NewWriter(&out)}
		c.document("job_info", "qstat", func(x *tree) { x.leaves("JB_name", value) })
		_ = c.out.Flush() // a builder does not fail
		var read struct {
			Names []string `xml:"JB_name"`
		}
		if err := xml.Unmarshal([]byte(out.String()), &read); err != nil || len(read.Names) != 1 || read.Names[0] != value && !strings.Contains(read.Names[0], "\ufffd") {
			t.Fatalf("%q is read as %q, %v", value, read.Names, err)
		}
	})
}
