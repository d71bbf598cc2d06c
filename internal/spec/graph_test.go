package spec

import (
	"strings"
	"testing"
)

func TestValidateParents(t *testing.T) {
	for name, c := range map[string]struct {
		parents [][]uint32
		refusal string
	}{
		"no graph":             {nil, ""},
		"parents come later":   {[][]uint32{{1, 2}, {2}, nil}, ""},
		"a parent twice":       {[][]uint32{nil, {0, 0}, nil}, ""},
		"too few lists":        {[][]uint32{nil, nil}, "for each task"},
		"an unknown parent":    {[][]uint32{nil, nil, {3}}, "does not have"},
		"its own parent":       {[][]uint32{nil, {1}, nil}, "cycle"},
		"a child of the cycle": {[][]uint32{{1}, {0}, {1}}, "cycle"},
	} {
		job := Job{Sources: Sources{{Range: &Range{First: 1, Last: 3, Step: 1}}}, Parents: c.parents}
		if err := job.validateParents(); (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, c.refusal)
		}
	}
}
