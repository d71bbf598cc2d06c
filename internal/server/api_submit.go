package server

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"sheaf/client"
	"sheaf/internal/refusal"
	"sheaf/internal/server/build"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

const (
	maxListRows = 100_000_000
	// maxListLine allows for a row whose every byte is escaped.
	maxListLine = 8 * spec.MaxItemBytes
)

// uploadList stores a JSON array of values on each line.
func (c *call) uploadList() error {
	width := 0
	return c.storeList(maxListLine, func(line []byte) ([]string, error) {
		row, err := parseRow(line, width)
		width = len(row)
		return row, refusal.Invalid(err)
	})
}

// storeList stores a row for each line of the request, and answers with the list's name.
func (c *call) storeList(maxLine int, parse func([]byte) ([]string, error)) error {
	if err := c.server.checkSpace(lowSpace); err != nil {
		return err
	}
	lines := bufio.NewScanner(c.r.Body)
	lines.Buffer(nil, maxLine)
	id, err := c.blobs.PutList(func(yield func([]string, error) bool) {
		for line := 1; lines.Scan(); line++ {
			row, err := parse(lines.Bytes())
			if line > maxListRows {
				err = refusal.New(client.CodeInvalid, "a list can have %d rows", maxListRows)
			}
			if err != nil {
				err = refusal.About(fmt.Sprint("row ", line), err)
			}
			if !yield(row, err) {
				return
			}
		}
		if err := lines.Err(); err != nil {
			yield(nil, refusal.New(client.CodeInvalid, "reading the list: %v", err))
		}
	})
	if err == nil {
		err = c.Hold(id)
	}
	if err != nil {
		return err
	}
	return c.reply(map[string]string{"list": id})
}

func parseRow(line []byte, width int) ([]string, error) {
	var texts []client.Text
	if err := json.Unmarshal(line, &texts); err != nil {
		return nil, err
	}
	if len(texts) == 0 || width > 0 && len(texts) != width {
		return nil, fmt.Errorf("it has %d values, and every row needs %d", len(texts), max(width, 1))
	}
	row := build.Strings(texts)
	return row, spec.CheckRow(row)
}

var proofFile = regexp.MustCompile(`^` + regexp.QuoteMeta(wire.ProofPrefix) + `[A-Za-z0-9]{16,64}$`)

// prove asks the workers that lack a job's directory whether they see a file that
// the submitter has just made there.
func (c *call) prove() error {
	var request struct {
		File string `json:"file"`
	}
	id, job, err := c.job()
	if err = cmp.Or(err, c.decode(&request)); err != nil {
		return err
	}
	if !proofFile.MatchString(request.File) {
		return refusal.New(client.CodeInvalid, "the file must be named %s and 16 to 64 random letters", wire.ProofPrefix)
	}
	question := wire.Question{Proof: strings.TrimSuffix(job.Run.Dir, "/") + "/" + request.File, User: job.Owner}
	status, err := c.status(id)
	if err == nil {
		err = c.read(func() error { question.Accounts = c.accountsOf(job.Owner); return nil })
	}
	if err != nil {
		return err
	}
	var mu sync.Mutex
	var wg sync.WaitGroup
	var sharing []string
	for _, worker := range status.Unshared {
		wg.Go(func() {
			answer := c.ask(c.ctx, worker, question)
			if answer != nil && answer.Seen {
				mu.Lock()
				defer mu.Unlock()
				sharing = append(sharing, worker)
			}
		})
	}
	wg.Wait()
	if err := c.do(func() error { return c.core.Share(id, sharing) }); err != nil {
		return err
	}
	return c.showJob()
}
