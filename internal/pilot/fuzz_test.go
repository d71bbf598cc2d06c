package pilot

import (
	"strings"
	"testing"
	"unicode/utf8"

	"sheaf/internal/fuzztest"
	"sheaf/internal/pilot/fleet"
	"sheaf/internal/trust"
)

// FuzzOutput reads a text as each of a batch system's programs might have printed it. Only pilots are
// listed, and what is quoted from it is one short line without a token.
func FuzzOutput(f *testing.F) {
	f.Add("A site's notice\n12|RUNNING|sheaf-a-1|None\n13|FAILED|sheaf-b|a|b\n14|PENDING|other|Priority\n")
	f.Add(`<job_info><queue_info><job_list><JB_job_number>7</JB_job_number><JB_name>sheaf-a</JB_name><state>r</state></job_list></queue_info>` +
		`<job_info><job_list><JB_job_number>8</JB_job_number><JB_name>sheaf-b</JB_name><state>Eqw</state></job_list></job_info></job_info>` +
		"\nerror reason    1: 12/29 [0:1]: can't chdir\n")
	f.Add("SHEAF_JOIN=sheaf1_" + strings.Repeat("A", 40) + "\n42\n")
	f.Fuzz(func(t *testing.T, out string) {
		jobs, _ := fuzztest.Parse(t, out, func(out string) ([]fleet.Job, error) {
			jobs, err := gridEngineJobs(out, func(id string) string {
				if strings.Trim(id, "0123456789") != "" {
					t.Fatalf("qstat is asked about %q", id)
				}
				return out
			})
			return append(jobs, slurmJobs(out)...), err
		})
		for _, job := range jobs {
			if trust.CheckWorkerName(job.Name) != nil {
				t.Fatalf("%+v is listed", job)
			}
		}
		if id, err := numberOf("qsub", out); !fuzztest.Refused(t, out, err) && (id == "" || !strings.Contains(out, id)) {
			t.Fatalf("the id is %q", id)
		}
		if quoted := excerpt(out); len(quoted) > maxQuoted+len("…") || !utf8.ValidString(quoted) || strings.Contains(quoted, "\n") || utf8.ValidString(out) && tokens.MatchString(quoted) {
			t.Fatalf("it is quoted as %q", quoted)
		}
	})
}
