package traces

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"

	"sheaf/internal/items"
	"sheaf/internal/lab/model"
)

// The fields of a line that matter here, from 0. A value of -1 is missing.
const (
	swfSubmitted     = 1
	swfRan           = 3
	swfAllocated     = 4
	swfRequestedCPUs = 7
	swfRequestedTime = 8
	swfUser          = 11
	swfFields        = 18
)

// Log is a workload in the Standard Workload Format.
type Log struct {
	// Jobs are in order of arrival, the first at 0. Each has one task.
	Jobs []model.Job
	// Warnings count the lines that were skipped.
	Warnings []string
}

// record is a line of a log. It is much smaller than a job, and so cheaper to collect and sort.
type record struct {
	at, ran, requested float64
	id, user           int64
	line, cpus         int32
}

// ReadSWF reads a log. It trusts nothing in the header.
func ReadSWF(path string) (*Log, error) {
	return readFile(path, maxLogBytes, func(r io.Reader) (*Log, error) { return parseSWF(r, path) })
}

func parseSWF(r io.Reader, path string) (*Log, error) {
	var records []record
	var skipped, firstSkipped, line int
	scanner := bufio.NewScanner(r)
	scanner.Split(items.ScanLines)
	for scanner.Scan() {
		line++
		text, _, _ := bytes.Cut(scanner.Bytes(), []byte{';'})
		if len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		job, err := parseRecord(text)
		switch job.line = int32(line); {
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", line, err)
		case job.at < 0 || job.ran < 0 || job.cpus < 1:
			skipped, firstSkipped = skipped+1, cmp.Or(firstSkipped, line)
		case len(records) == MaxJobs:
			return nil, fmt.Errorf("line %d: it has more than the limit of %d jobs", line, MaxJobs)
		default:
			records = append(records, job)
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("line %d is longer than the limit of %d KiB", line+1, bufio.MaxScanTokenSize>>10)
	} else if scanner.Err() != nil {
		return nil, scanner.Err()
	}
	if len(records) == 0 {
		return nil, errors.New("it has no job with a submit time, a run time and a number of processors")
	}
	log := &Log{Jobs: jobsOf(records, path)}
	if skipped > 0 {
		log.Warnings = []string{fmt.Sprintf("%s: skipped %s with no run time, submit time or processors, the first on line %d",
			path, english.Plural(skipped, "job", ""), firstSkipped)}
	}
	return log, nil
}

func parseRecord(text []byte) (record, error) {
	var fields [swfFields][]byte
	count := 0
	for field := range bytes.FieldsSeq(text) {
		if count < swfFields {
			fields[count] = field
		}
		count++
	}
	if count < swfFields {
		return record{}, fmt.Errorf("it has %s, and a job in the Standard Workload Format has %d, separated by spaces",
			english.Plural(count, "field", ""), swfFields)
	}
	var values [swfUser + 1]float64
	for i := range values {
		if i > swfRequestedTime && i < swfUser {
			continue
		}
		var err error
		if values[i], err = strconv.ParseFloat(string(fields[i]), 64); err != nil || !(math.Abs(values[i]) <= MaxNumber) {
			return record{}, fmt.Errorf("field %d is %.40q, and must be a number up to %g, or -1", i+1, fields[i], MaxNumber)
		}
	}
	cpus := values[swfAllocated]
	if cpus <= 0 {
		cpus = max(values[swfRequestedCPUs], 0)
	}
	if cpus > MaxCPUs || cpus != math.Trunc(cpus) {
		return record{}, fmt.Errorf("the job has %g processors, and must have a whole number up to %d", cpus, MaxCPUs)
	}
	return record{
		id: int64(values[0]), user: int64(values[swfUser]), at: values[swfSubmitted], ran: values[swfRan],
		requested: max(values[swfRequestedTime], 0), cpus: int32(cpus),
	}, nil
}

func jobsOf(records []record, path string) []model.Job {
	slices.SortFunc(records, func(a, b record) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.line, b.line)) })
	jobs, work := make([]model.Job, len(records)), make([]float64, len(records))
	users := map[int64]string{}
	for i, r := range records {
		if work[i] = r.ran; r.user >= 0 && users[r.user] == "" {
			users[r.user] = "user" + strconv.FormatInt(r.user, 10)
		}
		jobs[i] = model.Job{
			Name: strconv.FormatInt(r.id, 10), Origin: path + " line " + strconv.Itoa(int(r.line)),
			At: r.at - records[0].at, Work: work[i : i+1 : i+1], CPUs: int(r.cpus), Requested: r.requested,
			User: users[r.user], Logged: true,
		}
	}
	return jobs
}
